import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { resolveSettings } from "../../settings";
import { readSettingFiles } from "../../store/setting-files";
import { createTempDirectory } from "./helpers";

test("the defaults are the documented ones", () => {
	expect(resolveSettings({ env: {}, stored: {} })).toEqual({
		problems: [],
		ignored: [],
		given: [],
		repositoryFiles: {},
		settings: {
			enabled: true,
			message: "continue",
			idleSeconds: 60,
			marginSeconds: 0.1,
			maxWaitHours: 192,
			maxResumes: 10,
			outageHours: 12,
			paidUsage: "notify",
			pushNames: false,
			desktop: true,
			keepAwake: true,
			ntfyUrl: "",
			pauseAtPercent: 0,
			weeklyReservePercent: 0,
			restartOnCrash: true,
			stallMinutes: 30,
		},
	});
});

test("the environment overrides omp's config, ignoring case and whitespace", () => {
	const env = {
		OMP_AUTO_RESUME_DESKTOP: " OFF\r",
		OMP_AUTO_RESUME_IDLE_SECONDS: "",
		OMP_AUTO_RESUME_MAX_WAIT_HOURS: ".5",
	};
	const { settings } = resolveSettings({ env, stored: { desktop: "on", idleSeconds: 5, keepAwake: false } });
	expect(settings).toMatchObject({ desktop: false, idleSeconds: 5, keepAwake: false, maxWaitHours: 0.5 });
});

test.each([
	["enabled", "maybe", "on or off", true],
	["idleSeconds", -1, "a number from 0", 60],
	["maxResumes", 1.5, "a whole number", 10],
	["outageHours", "12h", "a number from 0", 12],
	["paidUsage", "off", "notify or wait", "notify"],
	["pauseAtPercent", 101, "to 100", 0],
	["message", " ", "some text", "continue"],
	["message", ["a"], "some text", "continue"],
	["ntfyUrl", "ntfy.sh/secret-topic", "an http or https URL", ""],
])(
	"an invalid %s is reported once, with the accepted values, and its default applies",
	(name, value, accepts, fallback) => {
		const { settings, problems } = resolveSettings({ env: {}, stored: { [name]: value } });
		expect(problems).toEqual([expect.stringMatching(new RegExp(`^${name} .*${accepts}`))]);
		expect(problems[0]).not.toContain("secret-topic");
		expect(settings[name]).toBe(fallback);
	},
);

test("an outageHours of 0 is a value, and only valid values count as given", () => {
	const { settings, given } = resolveSettings({ env: {}, stored: { outageHours: 0, maxWaitHours: "long" } });
	expect(settings.outageHours).toBe(0);
	expect(given).toEqual(["outageHours"]);
});

const createOverrides = stored => ({ file: "overrides.json", env: {}, stored });

function resolveWithRepository(userValues, repositoryValues) {
	return resolveSettings({ env: {}, stored: userValues }, [createOverrides(repositoryValues)]);
}

test.each([
	["enabled", false, true],
	["idleSeconds", 120, 0],
	["marginSeconds", 30, 1],
	["maxWaitHours", 0, 5],
	["maxResumes", 1, 2],
	["maxResumes", 1000, 0],
	["outageHours", 0, 2],
	["paidUsage", "wait", "notify"],
	["desktop", false, true],
	["keepAwake", false, true],
	["restartOnCrash", false, true],
	["pauseAtPercent", 80, 90],
	["weeklyReservePercent", 20, 10],
	["pauseAtPercent", 100, 0],
])("a repository can tighten %s to %j, and cannot loosen it to %j", (name, strict, loose) => {
	const tightened = resolveWithRepository({ [name]: loose }, { [name]: strict });
	expect(tightened).toMatchObject({ settings: { [name]: strict }, ignored: [] });
	expect(tightened.repositoryFiles).toEqual({ [name]: "overrides.json" });

	const loosened = resolveWithRepository({ [name]: strict }, { [name]: loose });
	expect(loosened).toMatchObject({ settings: { [name]: strict }, ignored: [expect.stringContaining(name)] });
	expect(loosened.repositoryFiles).toEqual({});

	expect(resolveWithRepository({}, { [name]: loose }).settings[name]).toBe(loose);
});

test("a repository's invalid value leaves the user's in force, and the user's invalid value leaves the default", () => {
	expect(resolveWithRepository({ maxResumes: 1 }, { maxResumes: "many" })).toMatchObject({
		settings: { maxResumes: 1 },
		problems: [expect.stringMatching(/^maxResumes \(from overrides\.json\) is "many".* Using 1\.$/)],
	});
	expect(resolveWithRepository({ maxResumes: "few" }, { maxResumes: 0 }).settings.maxResumes).toBe(10);
});

test.each([
	[{ pauseAtPercent: 80 }, { maxWaitHours: 0 }, true],
	[{ paidUsage: "wait" }, { enabled: false }, true],
	[{ pauseAtPercent: 80, maxWaitHours: 0 }, { idleSeconds: 90 }, undefined],
	[{ pauseAtPercent: 80, enabled: false }, { maxResumes: 1 }, undefined],
	[{}, { pauseAtPercent: 80, enabled: false }, undefined],
])("with the user's %j and a repository's %j, isPauseEnforced is %s", (userValues, repositoryValues, expected) => {
	expect(resolveWithRepository(userValues, repositoryValues).settings.isPauseEnforced).toBe(expected);
});

test("a repository cannot set pushNames or ntfyUrl, and the URL is not shown", () => {
	const repositoryValues = { pushNames: "on", ntfyUrl: "https://repository.test/topic" };
	const { settings, ignored } = resolveWithRepository({}, repositoryValues);
	expect(settings).toMatchObject({ pushNames: false, ntfyUrl: "" });
	expect(ignored).toEqual([expect.stringMatching(/^ntfyUrl/), expect.stringMatching(/^pushNames/)]);
	expect(ignored.join()).not.toContain("repository.test");
});

test("a repository's message replaces that of omp plugin config, but not that of the environment", () => {
	expect(resolveWithRepository({ message: "user" }, { message: "repository" }).settings.message).toBe("repository");
	const user = { env: { OMP_AUTO_RESUME_MESSAGE: "user" }, stored: {} };
	expect(resolveSettings(user, [createOverrides({ message: "repository" })]).settings.message).toBe("user");
});

function readRepository(files, env = {}) {
	const directory = createTempDirectory();
	vi.stubEnv("HOME", directory);
	mkdirSync(join(directory, "repository/.omp"), { recursive: true });
	for (const [path, text] of Object.entries(files)) writeFileSync(join(directory, "repository", path), text);
	const repositoryDirectory = join(directory, "repository");
	const resolved = readSettingFiles({ user: { env, stored: {} }, ompDirectories: [], repositoryDirectory });
	vi.unstubAllEnvs();
	return resolved;
}

test("a repository's files are read in order of precedence, with a BOM or CRLF", () => {
	const { settings } = readRepository(
		{
			".env": "\uFEFFOMP_AUTO_RESUME_IDLE_SECONDS=1\r\n\r\nOMP_AUTO_RESUME_OUTAGE_HOURS=1\r\n",
			".env.staging": "OMP_AUTO_RESUME_OUTAGE_HOURS=2",
			".omp/plugin-overrides.json": '\uFEFF{"settings":{"omp-auto-resume":{"idleSeconds":3,"maxResumes":3}}}',
		},
		{ NODE_ENV: "staging" },
	);
	expect(settings).toMatchObject({ idleSeconds: 1, outageHours: 2, maxResumes: 3 });
});

test("an overrides file that is not JSON is reported", () => {
	expect(readRepository({ ".omp/plugin-overrides.json": "{" }).problems).toEqual([
		expect.stringContaining(".omp/plugin-overrides.json is not valid JSON"),
	]);
});
