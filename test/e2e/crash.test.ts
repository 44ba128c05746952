import { existsSync, readdirSync } from "node:fs";
import { expect } from "vitest";
import { HOUR } from "../../time";
import {
	configureRepositories,
	createBashCall,
	createHangingReply,
	createPendingResponse,
	getOutputLines,
	listRunningOmps,
	waitForStates,
} from "../support/launching";
import { scenario } from "../support/scenario";
import { TMUX } from "../support/tools";
import { waitForTicks, waitUntil } from "../support/wait";

const needs = [TMUX];
const getCrashPushes = api => api.pushes.filter(({ body }) => body.includes("crashed"));
const waitForOmp = (testEnv, previous?) =>
	waitUntil(async () => (await listRunningOmps(testEnv)).find(({ key }) => key !== previous?.key));
const captureScreen = (testEnv, omp) => testEnv.runTmux("capture-pane", "-p", "-J", "-t", omp.tmux.pane);
const readPaneFormat = (testEnv, omp, format) =>
	testEnv.runTmux("display-message", "-p", "-t", omp.tmux.pane, format).trim();
const waitForDeadPane = (testEnv, omp) => waitUntil(() => readPaneFormat(testEnv, omp, "#{pane_dead}") === "1");

/** Repeats Enter until `hasTakenEffect`, since omp shows typed text but ignores Enter until its start has finished. */
async function submitText(testEnv, omp, text, hasTakenEffect) {
	testEnv.runTmux("send-keys", "-t", omp.tmux.pane, "-l", text);
	await waitUntil(() => captureScreen(testEnv, omp).includes(text));
	await waitUntil(async () => {
		testEnv.runTmux("send-keys", "-t", omp.tmux.pane, "Enter");
		await waitForTicks();
		return hasTakenEffect();
	});
}

scenario(
	"a crashed omp is reopened with its wait, until its third crash in an hour",
	{ needs, daemon: true },
	async (testEnv, api) => {
		const args = ["--approval-mode", "always-ask"];
		configureRepositories(testEnv, [{ path: "billing", prompt: "Begin", args }]);
		api.limit(5 * HOUR);
		await testEnv.runCli("up");
		await waitUntil(() => api.pushes.length === 1);
		let omp = await waitForOmp(testEnv);
		const { id, tmux } = omp;
		// The first crash is over an hour before the others, so it does not count.
		for (const [index, elapsedMs] of [0, 2 * HOUR, 0].entries()) {
			testEnv.advanceClock(elapsedMs);
			process.kill(omp.pid, "SIGKILL");
			omp = await waitForOmp(testEnv, omp);
			await waitForStates(testEnv, "billing waiting");
			await waitUntil(() => getCrashPushes(api).length === index + 1);
		}
		expect(omp).toMatchObject({ id, tmux });
		await waitUntil(() => captureScreen(testEnv, omp).includes("resuming in"));
		process.kill(omp.pid, "SIGKILL");
		await waitForDeadPane(testEnv, omp);
		await waitUntil(() => getCrashPushes(api).length === 4);
		expect(api.pushes.slice(1).map(({ headers, body }) => [headers.priority, body])).toEqual([
			...Array(3).fill(["default", "omp crashed (SIGKILL), and was reopened."]),
			["high", "omp crashed (SIGKILL) for the third time in an hour, and was not reopened."],
		]);
		expect(captureScreen(testEnv, omp)).toMatch(/third time in an hour.*omp-auto-resume up billing/s);
		expect(captureScreen(testEnv, omp)).not.toContain("resuming in");
		expect((await testEnv.runCli("log")).stdout.match(/omp crashed/g)).toHaveLength(4);

		// `up` starts a new count, and the session still has its approval mode after one more crash.
		expect(await getOutputLines(testEnv, "up")).toEqual(["billing: reopened, with its wait"]);
		omp = await waitForOmp(testEnv);
		process.kill(omp.pid, "SIGKILL");
		await waitForOmp(testEnv, omp);
		api.reply = () => [createBashCall("touch unapproved")];
		testEnv.advanceClock(4 * HOUR);
		await waitUntil(async () => (await testEnv.listSessions())[0].outcome?.kind === "asking");
		expect(api.succeeded).toHaveLength(1);
	},
);

scenario(
	"a turn continues after an uncaught exception, with one push",
	{ needs, settings: { IDLE_SECONDS: 0 } },
	async (testEnv, api) => {
		testEnv.write(
			".omp/agent/extensions/faulty.ts",
			`export default () => void process.on("SIGALRM", () => { throw new Error("Faulty extension"); });`,
		);
		configureRepositories(testEnv, [{ path: "billing", prompt: "Begin" }]);
		api.reply = createHangingReply("echo once >> steps");
		await testEnv.runCli("up");
		await waitUntil(() => api.requests.length === 2);
		api.reply = () => ["DONE"];
		process.kill((await waitForOmp(testEnv)).pid, "SIGALRM");
		await waitUntil(async () => (await testEnv.listSessions())[0]?.outcome?.kind === "finished");
		await waitForTicks();
		expect(api.pushes.map(({ body }) => body)).toEqual(["omp crashed (exit code 1), and was reopened."]);
		expect(testEnv.read("billing/steps")).toBe("once\n");
	},
);

scenario(
	"with restartOnCrash off, a crash is announced and has its exact time",
	{ needs, settings: { RESTART_ON_CRASH: "off" } },
	async (testEnv, api) => {
		configureRepositories(testEnv, [{ path: "billing", prompt: "Begin", args: ["--approval-mode", "always-ask"] }]);
		api.reply = () => [createBashCall("true")];
		await testEnv.runCli("up");
		await waitUntil(async () => (await testEnv.listSessions())[0].outcome?.kind === "asking");
		const omp = await waitForOmp(testEnv);
		// A suspended omp cannot update its record.
		process.kill(omp.pid, "SIGSTOP");
		testEnv.advanceClock(9 * HOUR);
		const killedAt = api.now();
		process.kill(omp.pid, "SIGKILL");
		await waitForDeadPane(testEnv, omp);
		const [{ state, outcome }] = await testEnv.listSessions();
		expect(state).toBe("stopped");
		expect(Date.parse(outcome.at)).toBeGreaterThanOrEqual(killedAt);
		expect((await waitUntil(() => getCrashPushes(api)[0])).body).toContain("restartOnCrash is off");
	},
);

scenario("the terminal reaches a supervised omp, and a requested exit is no crash", { needs }, async (testEnv, api) => {
	configureRepositories(testEnv, [{ path: "billing", prompt: "Begin" }]);
	await testEnv.runCli("up");
	let omp = await waitForOmp(testEnv);
	await waitUntil(() => captureScreen(testEnv, omp).includes("DONE"));

	testEnv.runTmux("resize-window", "-t", omp.tmux.pane, "-x", "170");
	await waitUntil(() => /^.{150,}\S/m.test(captureScreen(testEnv, omp)));
	// omp stops its process group at Ctrl-Z, and tmux continues it.
	testEnv.runTmux("send-keys", "-t", omp.tmux.pane, "C-z");
	await waitForTicks();
	testEnv.runTmux("send-keys", "-t", omp.tmux.pane, "-l", "discarded draft");
	await waitUntil(() => captureScreen(testEnv, omp).includes("discarded draft"));
	testEnv.runTmux("send-keys", "-t", omp.tmux.pane, "C-c");
	await waitUntil(() => !captureScreen(testEnv, omp).includes("discarded draft"));

	await submitText(testEnv, omp, "/restart", async () => (await listRunningOmps(testEnv))[0]?.key !== omp.key);
	omp = await waitForOmp(testEnv, omp);
	process.kill(omp.pid, "SIGKILL");
	omp = await waitForOmp(testEnv, omp);
	await waitUntil(() => captureScreen(testEnv, omp).includes("DONE"));
	await submitText(testEnv, omp, "/exit", () => testEnv.runTmux("list-panes", "-a") === "");

	api.limit(HOUR);
	configureRepositories(testEnv, [{ path: "billing", prompt: "Second task" }]);
	const getSupervisorPid = () => Number(readPaneFormat(testEnv, omp, "#{pane_pid}"));
	for (const getPid of [() => omp.pid, getSupervisorPid]) {
		expect(await testEnv.runCli("up")).toMatchObject({ code: 0, stderr: "" });
		await waitForStates(testEnv, "billing waiting");
		omp = await waitForOmp(testEnv);
		process.kill(getPid(), "SIGTERM");
		await waitForDeadPane(testEnv, omp);
		expect(captureScreen(testEnv, omp)).toContain("omp was stopped (SIGTERM)");
		expect(captureScreen(testEnv, omp)).not.toContain("resuming in");
		await waitForStates(testEnv, "billing stopped");
	}
	expect(getCrashPushes(api)).toHaveLength(1);
});

scenario(
	"a crash before any prompt starts omp again, and one before the first response keeps the prompt",
	{ needs },
	async (testEnv, api) => {
		api.reply = () => createPendingResponse();
		await testEnv.runCli("work", "--", "--approval-mode", "write");
		const first = await waitForOmp(testEnv);
		process.kill(first.pid, "SIGKILL");
		const second = await waitForOmp(testEnv, first);
		expect(second).toMatchObject({ id: first.id, commandLine: { approvalMode: "write" } });
		expect((await waitUntil(() => getCrashPushes(api)[0])).body).toContain("before its conversation was saved");

		await submitText(testEnv, second, "Begin the audit", () => api.requests.length > 0);
		await waitUntil(() => existsSync(second.file));
		api.reply = () => ["DONE"];
		process.kill(second.pid, "SIGKILL");
		await waitUntil(() => api.requests.length === 2);
		expect(api.requests[1].body.match(/Begin the audit/g)).toHaveLength(1);
	},
);

scenario("omp gets the launching command's environment, also after a crash", { needs }, async (testEnv, api) => {
	const staleEnv = { SERVICE_KEY: "stale", ONLY_IN_SERVER: "stale", OMP_AUTO_RESUME_NTFY_URL: undefined };
	await testEnv.spawn(["tmux", "new-session", "-d", "sleep", "600"], { env: staleEnv }).process.exited;
	const secret = crypto.randomUUID();
	const env = { SERVICE_KEY: secret, XDG_DATA_HOME: `${testEnv.home}/data`, MULTILINE: "a;\n#{b}".repeat(4000) };
	testEnv.writeExecutable(
		"omp",
		`"${process.execPath}" -p 'JSON.stringify(process.env)' > ~/env.json; exec "${testEnv.omp.join('" "')}" "$@"`,
	);
	configureRepositories(testEnv, [{ path: "billing", prompt: "Begin" }]);
	// Bun loads this into the launching command, but it belongs to another project.
	testEnv.write("project/.env", "ONLY_IN_DOTENV=private\n");
	await testEnv.startCli(["up"], { env: { ...env, TERM: "outer-terminal" } }).done;
	await waitUntil(async () => (await testEnv.listSessions())[0].outcome?.kind === "finished");
	const omp = await waitForOmp(testEnv);
	const firstEnv = JSON.parse(testEnv.read("env.json"));
	expect(firstEnv).toMatchObject({ ...env, TMUX_PANE: omp.tmux.pane, TERM: expect.stringMatching(/^(tmux|screen)/) });
	expect(Object.keys(firstEnv).filter(name => /^(ONLY_IN_|BUN_BE_|BUN_GC_)/.test(name))).toEqual([]);

	testEnv.write("env.json", "");
	process.kill(omp.pid, "SIGKILL");
	await waitForOmp(testEnv, omp);
	expect(JSON.parse(testEnv.read("env.json"))).toEqual(firstEnv);
	await waitUntil(() => getCrashPushes(api).length === 1);

	const files = readdirSync(testEnv.home, { recursive: true, withFileTypes: true }).filter(entry => entry.isFile());
	const filesWithSecret = files.filter(({ parentPath, name }) =>
		testEnv.read(`${parentPath}/${name}`).includes(secret),
	);
	expect(filesWithSecret.map(({ name }) => name)).toEqual(["env.json"]);
	const startCommands = testEnv.runTmux("list-panes", "-a", "-F#{pane_start_command}");
	const ompCommand = Bun.spawnSync(["ps", "-ww", "-o", "args=", "-p", `${(await waitForOmp(testEnv)).pid}`]).stdout;
	expect(`${startCommands} ${ompCommand}`).toContain("--resume");
	expect(`${startCommands} ${ompCommand}`).not.toContain(secret);
	expect(testEnv.runTmux("list-buffers")).toBe("");
});
