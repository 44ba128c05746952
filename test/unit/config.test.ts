import { lstatSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Config, editConfig } from "../../launch/config";
import { createTempDirectory } from "./helpers";

const readSample = version => readFileSync(join(import.meta.dirname, `../formats/config-v${version}.yml`), "utf8");
const CLEAN = readSample(1);

function writeConfig(content) {
	const path = join(createTempDirectory(), "auto-resume.yml");
	writeFileSync(path, content);
	return path;
}

test.each([
	["clean", CLEAN],
	["with CRLF and a BOM", `\ufeff${CLEAN.replaceAll("\n", "\r\n")}`],
	["with bare CRs", CLEAN.replaceAll("\n", "\r")],
	["with keys in capitals", CLEAN.replace(/\b(repositories|path|args):/g, key => key.toUpperCase())],
	[
		"with blank lines and empty keys",
		`\n\n${CLEAN.replace("  - path: /srv/web", "\n  - path: /srv/web\n    args:\n    prompt:")}\n\n`,
	],
])("a config in format 1 reads the same %s", (_, content) => {
	expect(new Config(writeConfig(content)).repositories).toEqual([
		{
			name: "billing",
			path: "/srv/api",
			prompt: "Fix the tests.\nThen stop.\n",
			goal: "",
			args: ["--max-time", "600"],
		},
		{ name: "web", path: "/srv/web", prompt: "", goal: "", args: [] },
	]);
});

test.each([
	["repositories:\n  - path: /a\n   name: b\n", /line 3/],
	["repositories:\n  - path: /a\n    promt: b\n", /line 3: repositories\.0\.promt is not a known key/],
	["repositories:\n  - name: b\n", /line 2: repositories\.0\.path is missing/],
	["repositories:\n  - path: code/a\n", /line 2: .*absolute/],
	["repositories:\n  - path: /a\n    args: --yolo\n", /line 3: .*args must be a list/],
	["repositories:\n  - path: /a\n  - path: /a\n", /line 3: a is listed twice/],
	["folders: []\nFolders: []\n", /line 2: folders is given twice/],
	["version: 3\nnews: x\n", /line 1: version is 3, from a later omp-auto-resume/],
	["version: one\n", /line 1: version must be 1 or 2/],
	["version: 1\nrepositories:\n  - path: /a\n    goal: b\n", /line 3: a has a goal, which needs "version: 2"/],
	["repositories:\n  - path: /a\n    goal: b\n    prompt: c\n", /line 2: a has both/],
	[
		"repositories:\n  - path: /a\n    args: [--tools, *.ts]\n",
		/auto-resume\.yml, line 3: .*starts with \* needs quotes/,
	],
	["repositories:\n  - path: /a\n    prompt: !urgent fix it\n", /line 3: .*starts with ! needs quotes/],
	["version:\u00a02\nfolders: []\n", /line 1: .*non-breaking space/],
	["repositories:\n  - path:\u00a0/a\n", /line 2: .*non-breaking space/],
	["just words", /must have the keys/],
	[Buffer.from("version: 1", "utf16le"), /not UTF-8/],
	["#".repeat(1_000_001), /limit of 1 MB/],
])("invalid config %# names the line or the cause", (content, message) => {
	expect(() => new Config(writeConfig(content))).toThrow(message);
});

test("an edit keeps comments and a symlink, and any text survives the round trip", async () => {
	const real = writeConfig(CLEAN);
	symlinkSync(real, `${real}.link`);
	const prompt = '- "quoted": $(x) #\n\t\x1b[2J\n  日本語 ';
	await editConfig(config => config.setPromptOrGoal(config.add("/elsewhere/web"), "prompt", prompt), `${real}.link`);
	expect(lstatSync(`${real}.link`).isSymbolicLink()).toBe(true);
	expect(readFileSync(real, "utf8")).toContain("# The overnight jobs");
	expect(new Config(real).repositories[2]).toEqual({
		name: "web-2",
		path: "/elsewhere/web",
		prompt,
		goal: "",
		args: [],
	});
});

test("a config in format 2 has goals", () => {
	const goals = new Config(writeConfig(readSample(2))).repositories.map(({ goal }) => goal);
	expect(goals).toEqual(["", "Every page loads without an error"]);
});

test("a config stays in format 1 until it is given a goal", async () => {
	const path = writeConfig(CLEAN);
	await editConfig(config => config.add("/a"), path);
	expect(readFileSync(path, "utf8")).toContain("version: 1");
	await editConfig(config => config.setPromptOrGoal(config.add("/a"), "goal", "Ship it"), path);
	expect(readFileSync(path, "utf8")).toContain("# The overnight jobs\nversion: 2");
	expect(new Config(path).repositories.map(({ name, goal }) => name + goal)).toEqual(["billing", "web", "aShip it"]);
});

test.each([
	"",
	"# nothing yet\n",
	"---\n# nothing yet\n",
	"repositories:\n",
	"repositories: # my list\n  # - path: /old\n",
	"repositories: # my list\n# - path: /old\nfolders: # none\n\n# the end\n",
	"repositories:\n  # - path: /old\n\n  # - path: /older\nversion: 1 # of the format\n",
	"repositories: [] # my list\n",
	"repositories:\n  - path: /a # first\n    goal: old # why\n    # args: [--yolo]\n",
	"repositories:\n  - path: /a\n    goal: # to do\n    # args: [--yolo]\n",
	"repositories:\n  - path: /a\n    goal: | # why\n      old\n  # - path: /old\n",
])("edits keep every comment in %j", async content => {
	const path = writeConfig(content);
	await editConfig(config => {
		config.addDirectory("/srv");
		config.setPromptOrGoal(config.add("/a"), "goal", "One\nTwo");
	}, path);
	expect(new Config(path)).toMatchObject({ folders: ["/srv"], repositories: [{ path: "/a", goal: "One\nTwo" }] });
	for (const comment of content.match(/#.*/g) ?? []) expect(readFileSync(path, "utf8")).toContain(comment);
});
