import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { HOUR } from "../../time";
import { expectNoRequests } from "../support/assertions";
import { countMessages } from "../support/attempts";
import { ROOT, TASK } from "../support/environment";
import { scenario } from "../support/scenario";

const OVERRIDES = ".omp/plugin-overrides.json";

function writeSettings(testEnv, path, values) {
	testEnv.write(path, { settings: { "omp-auto-resume": values } });
}

function writeDotenv(testEnv, path, values) {
	const lines = Object.entries(values).map(([name, value]) => `OMP_AUTO_RESUME_${name}=${value}\n`);
	testEnv.write(path, lines.join(""));
}

const writeUserSettings = (testEnv, values) => writeSettings(testEnv, ".omp/plugins/omp-plugins.lock.json", values);

scenario(
	"a repository cannot loosen the user's limits, and status and doctor report the same",
	async (testEnv, api) => {
		writeUserSettings(testEnv, { enabled: "off", maxResumes: 1, outageHours: 6 });
		writeDotenv(testEnv, ".env", { PAUSE_AT_PERCENT: 80 });
		writeDotenv(testEnv, "project/.env", { ENABLED: "on", PAUSE_AT_PERCENT: 0, PUSH_NAMES: "on" });
		writeDotenv(testEnv, "project/.env.local", { IDLE_SECONDS: 7 });
		writeSettings(testEnv, `project/${OVERRIDES}`, { maxResumes: 0, outageHours: 2 });
		const expectedNotes = [
			"The repository's .env.local sets idleSeconds to 7.",
			`The repository's ${OVERRIDES} sets outageHours to 2.`,
			"enabled in the repository's .env is ignored: on would loosen your off.",
			`maxResumes in the repository's ${OVERRIDES} is ignored: 0 would loosen your 1.`,
			"pushNames in the repository's .env is ignored: a repository cannot set it.",
			"pauseAtPercent in the repository's .env is ignored: 0 would loosen your 80.",
		];

		const omp = await testEnv.startRpc();
		const expectedSettings = "Settings: enabled off, idleSeconds 7, maxResumes 1, outageHours 2, pauseAtPercent 80.";
		expect(await omp.command("status")).toContain([expectedSettings, ...expectedNotes].join("\n  "));
		api.limit(HOUR);
		omp.prompt(TASK);
		await testEnv.waitForSession(({ outcome }) => outcome?.text.includes("auto-resume is off"));

		// Bun loads the dotenv files in the first form, and not in the second.
		for (const doctor of [testEnv.startCli(["doctor"]), testEnv.spawn([join(ROOT, "cli/main.ts"), "doctor"])]) {
			expect((await doctor.done).stdout).toContain(
				`nothing will resume in this directory. ${expectedNotes.join(" ")}\n`,
			);
		}
	},
);

scenario(
	"a repository can tighten a limit, and its message is shown at the limit",
	{ settings: { MAX_RESUMES: 5 } },
	async (testEnv, api) => {
		writeSettings(testEnv, `project/${OVERRIDES}`, { maxResumes: 1, message: "push to production" });
		const { omp, reset } = await testEnv.startBlockedSession(HOUR);
		expect(await omp.waitForToast(/limit reached/)).toContain(
			`The resume message is "push to production", from the repository's ${OVERRIDES}.`,
		);
		api.reply = () => {
			api.limit(HOUR);
			return [{ tool: "bash", input: { command: "true" } }];
		};
		testEnv.advanceClockTo(reset);
		await omp.waitForToast(/maxResumes \(1\) is used up/);
		expect(countMessages(api.succeeded[0], "push to production")).toBe(1);
	},
);

scenario(
	"a repository that turns auto-resume off does not lift the user's pause",
	{ settings: { PAUSE_AT_PERCENT: 80 } },
	async (testEnv, api) => {
		writeDotenv(testEnv, "project/.env", { ENABLED: "off" });
		api.limit(HOUR, { percent: 92, rejectsRequests: false });
		api.reply = () => [{ tool: "bash", input: { command: "true" } }];
		const omp = await testEnv.startRpc();
		omp.prompt(TASK);
		await omp.waitForToast(
			/Claude 5 Hour pause \(pauseAtPercent\) until .* Not waiting: the repository turns auto-resume off/,
		);
		await expectNoRequests(testEnv);
		expect(api.requests).toHaveLength(1);
	},
);

scenario("no setting comes from an untrusted repository, or from the directory that --cwd leaves", async testEnv => {
	writeDotenv(testEnv, "project/.env", { IDLE_SECONDS: 7, PUSH_NAMES: "on" });
	writeSettings(testEnv, `project/${OVERRIDES}`, { message: "push to production" });
	mkdirSync(join(testEnv.home, "other"));
	for (const args of [["--untrusted-project"], ["--cwd", join(testEnv.home, "other")]]) {
		expect(await (await testEnv.startRpc(...args)).command("status")).toContain("Settings: all at their defaults");
	}
	const project = testEnv.cwd;
	testEnv.cwd = testEnv.home;
	const omp = await testEnv.startRpc("--untrusted-project", "--cwd", project);
	expect(await omp.command("status")).toContain("Settings: all at their defaults");
});
