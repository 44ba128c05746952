import { existsSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { DAY, HOUR } from "../../time";
import { startDashboard } from "../support/dashboard";
import { ROOT } from "../support/environment";
import {
	CONFIG,
	configureRepositories,
	createBashCall,
	createHangingReply,
	getCliCommand,
	getOutputLines,
	listRunningOmps,
	waitForStates,
} from "../support/launching";
import { scenario } from "../support/scenario";
import { TMUX } from "../support/tools";
import { waitForTicks, waitUntil } from "../support/wait";
import { createHttpError } from "../support/wire";

const needs = [TMUX];
const captureScreen = async testEnv =>
	testEnv.runTmux("capture-pane", "-p", "-t", (await testEnv.listSessions())[0].tmux.pane);
/** Evaluates `call` on `launch/<module>.ts` in the test's environment, where `all` is the list of sessions. */
async function callLaunchFunction(testEnv, module, call) {
	const script = `const { all } = await (await import("${ROOT}/registry/list.ts")).readSessions();
		console.log(JSON.stringify(await (await import("${ROOT}/launch/${module}.ts")).${call}));`;
	const { stdout, stderr } = await testEnv.spawn([...testEnv.bun, testEnv.write("call.ts", script)]).done;
	expect(stderr).toBe("");
	return JSON.parse(stdout);
}

async function getOmpCommand(testEnv) {
	const [{ pid }] = await listRunningOmps(testEnv);
	return Bun.spawnSync(["ps", "-ww", "-o", "args=", "-p", `${pid}`]).stdout.toString();
}

scenario("a session started manually is reopened with its flags and approval mode", { needs }, async (testEnv, api) => {
	configureRepositories(testEnv, [{ path: "project", args: ["--yolo"] }]);
	api.limit(HOUR);
	const flags = ["--approval-mode", "always-ask", "--append-system-prompt", "Be brief", "--untrusted-project"];
	testEnv.startTerminal([...testEnv.omp, ...flags, "Count the sheep"]);
	await waitForStates(testEnv, "project waiting");
	api.reply = () => [createBashCall("touch unasked")];

	await testEnv.killTmux();
	expect(await getOutputLines(testEnv, "up")).toEqual(["project: reopened, with its wait"]);
	// The second time it is a session of ours, in a repository whose own args say yolo.
	await testEnv.killTmux();
	testEnv.advanceClock(2 * HOUR);
	expect(await getOutputLines(testEnv, "up")).toEqual(["project: reopened, with its wait"]);
	await waitUntil(async () => (await testEnv.listSessions())[0].outcome?.kind === "asking");
	expect(existsSync(join(testEnv.cwd, "unasked"))).toBe(false);
	const { body } = api.succeeded[0];
	expect(body).toContain("Be brief");
	expect(JSON.stringify(JSON.parse(body).messages).match(/Count the sheep/g)).toHaveLength(1);
	expect(await getOmpCommand(testEnv)).toMatch(/--cwd \S+project .*--untrusted-project/);

	configureRepositories(testEnv, [{ path: "project", args: ["--yolo"], prompt: "Then the goats" }]);
	expect(await getOutputLines(testEnv, "up")).toEqual([expect.stringContaining("queued for after the current run")]);
});

scenario(
	"a session with a secret or unknown flags is not reopened, and up and work say so",
	{ needs },
	async (testEnv, api) => {
		api.limit(HOUR);
		const flags = ["--api-key", "sk-ant-oat01-a", "--approval-mode", "always-ask"];
		testEnv.startTerminal([...testEnv.omp, "--model", "anthropic/claude-sonnet-4-5", ...flags, "Begin"]);
		await waitForStates(testEnv, "project waiting");
		await testEnv.killTmux();
		const [{ id }] = await testEnv.listSessions();
		const manualCommand = `cd ~/project && omp --approval-mode always-ask --resume ${id}`;
		expect((await testEnv.runCli("up")).stdout).toMatch(new RegExp(`not reopened: .*--api-key.*${manualCommand}`));

		// The same session, as the last release recorded it.
		const path = join(
			testEnv.store,
			"sessions",
			readdirSync(join(testEnv.store, "sessions")).find(name => name.endsWith(".json")),
		);
		expect(testEnv.read(path)).not.toContain("sk-ant");
		const { commandLine: _, meters: __, ...record } = JSON.parse(testEnv.read(path));
		const wait = { limit: "Claude 5 Hour limit", resumeAt: record.wait.dueAt, status: "resuming" };
		const released = { ...record, version: 1, closed: false, wait, log: [] };
		testEnv.write(path, released);
		const terminal = testEnv.startTerminal(getCliCommand(testEnv, "work"));
		await terminal.waitForText(/are unknown.*Start a new conversation instead\?/s);
		terminal.press("n");
		await waitUntil(() => testEnv.runTmux("list-panes", "-a") === "");

		testEnv.write(path, { ...released, launch: { name: "old", args: [], extra: ["--approval-mode", "write"] } });
		expect(await getOutputLines(testEnv, "up")).toEqual(["old: reopened, with its wait"]);
		expect(await getOmpCommand(testEnv)).toContain("--approval-mode write");
	},
);

scenario("work that the user ended, or that is long overdue, is only offered", { needs }, async (testEnv, api) => {
	configureRepositories(
		testEnv,
		["exited", "late", "stopped"].map(path => ({ path, prompt: "Begin" })),
	);
	api.limit(HOUR);
	expect(await testEnv.runCli("up")).toMatchObject({ code: 0, stderr: "" });
	await waitForStates(testEnv, "exited waiting, late waiting, stopped waiting");
	const sessions = Object.fromEntries((await testEnv.listSessions()).map(session => [session.name, session]));
	const { call } = await startDashboard(testEnv);
	expect((await call(`/api/sessions/${sessions.stopped.id}/stop`, { method: "POST" })).status).toBe(200);
	testEnv.runTmux("send-keys", "-t", sessions.exited.tmux.pane, "-l", "/exit");
	await waitUntil(() => testEnv.runTmux("capture-pane", "-p", "-t", sessions.exited.tmux.pane).includes("/exit"));
	testEnv.runTmux("send-keys", "-t", sessions.exited.tmux.pane, "Enter");
	await testEnv.runCli("down", "late", "--yes");
	await waitForStates(testEnv, "exited stopped, late stopped, stopped stopped");

	// One is reopened before its wait is due, and one after.
	expect(await getOutputLines(testEnv, "up", "exited")).toEqual([
		expect.stringContaining("not resumed, since you ended it"),
	]);
	testEnv.advanceClock(2 * HOUR);
	expect(await getOutputLines(testEnv, "up", "stopped")).toEqual([
		expect.stringContaining("not resumed, since you ended it"),
	]);
	testEnv.advanceClock(13 * DAY);
	expect(await getOutputLines(testEnv, "up", "late")).toEqual([
		expect.stringMatching(/over 24 hours overdue \("resume late"/),
	]);
	await waitForTicks();
	expect(api.succeeded).toHaveLength(0);
	expect((await testEnv.runCli("resume", "late")).code).toBe(0);
	expect(api.succeeded).toHaveLength(1);

	// The command that `status` gives for such work resumes it.
	await testEnv.runCli("down", "exited", "--yes");
	symlinkSync(join(ROOT, "cli/main.ts"), join(testEnv.home, "bin/omp-auto-resume"));
	const { outcome } = (await testEnv.listSessions()).find(({ name }) => name === "exited");
	expect(await testEnv.spawn(["sh", "-c", outcome.text]).done).toMatchObject({ code: 0, stderr: "" });
	expect(api.succeeded).toHaveLength(2);
});

scenario("an interrupted turn continues after down, but not after Stop", { needs }, async (testEnv, api) => {
	configureRepositories(testEnv, [{ path: "one", prompt: "Begin" }]);
	api.reply = createHangingReply("echo once >> steps");
	expect(await testEnv.runCli("up")).toMatchObject({ code: 0, stderr: "" });
	await waitUntil(() => api.requests.length === 2);
	await testEnv.runCli("down", "--yes");
	expect(await getOutputLines(testEnv, "up")).toEqual(["one: reopened, and continuing where it was cut off"]);
	await waitUntil(() => api.requests.length === 3);

	const { call } = await startDashboard(testEnv);
	// With no socket, omp cannot receive expectExit.
	for (const path of new Bun.Glob("sessions/*.sock").scanSync({ cwd: testEnv.store, absolute: true, onlyFiles: false }))
		rmSync(path);
	await call(`/api/sessions/${(await testEnv.listSessions())[0].id}/stop`, { method: "POST" });
	expect(await getOutputLines(testEnv, "up")).toEqual([expect.stringMatching(/^one: reopened($|, but not resumed)/)]);
	await waitForTicks();
	expect([api.requests.length, testEnv.read("one/steps")]).toEqual([3, "once\n"]);
});

scenario(
	"a waiting subagent survives down, and after a power failure its parent continues",
	{ needs },
	async (testEnv, api) => {
		configureRepositories(testEnv, [{ path: "one", prompt: "Begin the audit" }]);
		testEnv.write(".omp/agent/agents/counter.md", "---\nname: counter\ndescription: Counts\nblocking: true\n---\n");
		const isFromParent = ({ body }) => body.includes("Begin the audit");
		const delegateIntoLimit = () => {
			api.reply = request => [isFromParent(request) ? "DONE" : "812 rows"];
			api.limit(3 * HOUR);
			const tasks = [{ agent: "counter", task: "Count the rows", solutionSpace: "narrow" }];
			return [{ tool: "task", input: { context: "none", tasks } }];
		};
		const waitForBlockCount = count =>
			waitUntil(async () => (await testEnv.runCli("log")).stdout.match(/Subagent.*limit reached/g)?.length === count);
		const waitForFinish = () => waitUntil(async () => (await testEnv.listSessions())[0].outcome?.kind === "finished");
		api.reply = delegateIntoLimit;
		await testEnv.runCli("up");
		await waitForBlockCount(1);
		await testEnv.runCli("down", "--yes");
		testEnv.advanceClock(4 * HOUR);
		expect(await getOutputLines(testEnv, "up")).toEqual(["one: reopened, with its wait"]);
		await waitUntil(() => api.succeeded.some(request => isFromParent(request) && request.body.includes("812 rows")));
		await waitForFinish();
		expect(api.succeeded.filter(request => !isFromParent(request))).toHaveLength(1);

		api.reply = delegateIntoLimit;
		await testEnv.runCli("send", "one", "Count them again");
		await waitForBlockCount(2);
		const before = api.succeeded.length;
		await testEnv.killTmux();
		testEnv.advanceClock(4 * HOUR);
		expect(await getOutputLines(testEnv, "up")).toEqual(["one: reopened, with its wait"]);
		await waitUntil(() => api.succeeded.slice(before).some(isFromParent));
		await waitForFinish();
	},
);

scenario("work reopens a session that was started manually in any directory", { needs }, async (testEnv, api) => {
	api.limit(HOUR);
	testEnv.startTerminal([...testEnv.omp, "--approval-mode=write", "Count the sheep"]);
	await waitForStates(testEnv, "project waiting");
	await testEnv.killTmux("SIGHUP");
	await testEnv.runCli("work");
	await waitForStates(testEnv, "project waiting");
	await waitUntil(async () => (await captureScreen(testEnv)).includes("Count the sheep"));
	expect(await getOmpCommand(testEnv)).toContain("--approval-mode write");
});

scenario("Launch starts a second agent, or adds to the config, only when asked to", { needs }, async testEnv => {
	testEnv.write("project/.git/HEAD", "");
	testEnv.write(CONFIG, { version: 1, folders: [testEnv.cwd] });
	await testEnv.startTui();
	const { call } = await startDashboard(testEnv);
	const [{ id }] = await (await call("/api/repositories")).json();
	const launch = async options =>
		(await call(`/api/repositories/${id}/launch`, { method: "POST", body: JSON.stringify(options) })).json();

	expect(await launch({ remember: true })).toMatchObject({ ok: false, text: expect.stringContaining("already runs") });
	expect(await launch({ evenIfRunning: true })).toMatchObject({ ok: true });
	expect(testEnv.read(CONFIG)).not.toContain("repositories");
	expect((await launch({ evenIfRunning: true, remember: true })).text).toMatch(/^project-2: .*now in the config/);
	expect(testEnv.read(CONFIG)).toContain("repositories");
	expect(await testEnv.listSessions()).toHaveLength(3);
});

scenario("both printed commands work for two stopped sessions with one name", { needs }, async (testEnv, api) => {
	api.limit(HOUR);
	for (const directory of ["a/api", "b/api"]) {
		testEnv.write(`${directory}/.git/HEAD`, "");
		testEnv.startTerminal([...testEnv.omp, "--cwd", join(testEnv.home, directory), "Begin"]);
	}
	await waitUntil(async () => (await listRunningOmps(testEnv)).filter(({ wait }) => wait?.dueAt).length === 2);
	await testEnv.killTmux();
	for (const { outcome } of await testEnv.listSessions()) {
		expect(outcome.text).toMatch(/^omp-auto-resume up api-\w+$/);
		expect(await getOutputLines(testEnv, ...outcome.text.split(" ").slice(1))).toEqual([
			expect.stringContaining("reopened, with its wait"),
		]);
	}
	expect((await testEnv.listSessions()).map(({ state }) => state)).toEqual(["waiting", "waiting"]);
});

scenario("--plan-yolo applies at a reopening only until the plan is approved", { needs }, async (testEnv, api) => {
	const args = ["--plan-yolo", "--plan-yolo-into", "anthropic/claude-sonnet-4-5"];
	configureRepositories(testEnv, [{ path: "one", prompt: "Begin", args }]);
	api.limit(HOUR);
	await testEnv.runCli("up");
	await waitForStates(testEnv, "one waiting");
	await testEnv.runCli("down", "--yes");
	await testEnv.runCli("up");
	expect(await getOmpCommand(testEnv)).toContain("--plan-yolo");

	const createWriteCall = (path, content) => [{ tool: "write", input: { path, content } }];
	const responses = [createWriteCall("local://rename-plan.md", "# Rename"), [createBashCall("propose rename")]];
	api.reply = () => responses.shift() ?? ["DONE"];
	api.lift();
	await testEnv.runCli("send", "one", "Plan it");
	await waitUntil(() => api.succeeded.at(-1)?.body.includes("Plan approved"));
	await waitForStates(testEnv, "one idle");
	await testEnv.runCli("down", "--yes");
	await testEnv.runCli("up");
	responses.push(createWriteCall("implemented.txt", "yes"));
	await testEnv.runCli("send", "one", "Implement the rest");
	await waitUntil(() => testEnv.read("one/implemented.txt"));
	expect(await getOmpCommand(testEnv)).not.toContain("--plan-yolo");
});

scenario(
	"Launch leaves stopped work alone, and sends a configured prompt only on request",
	{ needs },
	async (testEnv, api) => {
		configureRepositories(testEnv, [{ path: "project", prompt: "Old work" }]);
		api.limit(HOUR);
		await testEnv.runCli("up");
		await waitForStates(testEnv, "project waiting");
		await testEnv.killTmux();
		testEnv.advanceClock(2 * HOUR);
		configureRepositories(testEnv, [{ path: "project", prompt: "New work" }]);
		const launch = options =>
			callLaunchFunction(
				testEnv,
				"launch-repository",
				`launchRepository(process.cwd(), all, ${JSON.stringify(options)})`,
			);

		expect(await launch({})).toEqual({ ok: true, text: "project-2: started." });
		await waitForTicks();
		expect(api.succeeded).toEqual([]);
		expect((await launch({ evenIfRunning: true, withPrompt: true })).text).toMatch(
			/^project-3: started, with .*prompt/,
		);
		await waitForStates(testEnv, "project stopped, project-2 idle, project-3 idle");
		expect(api.succeeded.map(({ body }) => [body.includes("Old work"), body.includes("New work")])).toEqual([
			[false, true],
		]);
	},
);

scenario("a failed omp -p is reopened or retried on request, with its permissions", { needs }, async (testEnv, api) => {
	configureRepositories(testEnv, [{ path: "project", args: ["--yolo"] }]);
	api.intercept = () => createHttpError(400, "The request is malformed.");
	await testEnv.startPrintMode(
		"--mode",
		"json",
		"--approval-mode",
		"always-ask",
		"--tools",
		"read,bash",
		"Count the sheep",
	).done;
	api.intercept = () => undefined;
	api.reply = () => [createBashCall("touch unapproved")];
	const reopen = resume =>
		callLaunchFunction(testEnv, "reopen-on-request", `reopenOnRequest(all[0], { resume: ${resume} })`);

	expect(await reopen(false)).toEqual({ ok: true, text: "Reopened. No work was started." });
	expect(await reopen(true)).toEqual({ ok: true, text: "It is already running." });
	expect(api.succeeded).toEqual([]);
	await testEnv.runCli("down", "--yes");
	expect(await reopen(true)).toMatchObject({ ok: true });
	await waitUntil(async () => (await testEnv.listSessions())[0].outcome?.kind === "asking");
	expect(api.succeeded[0].body).toContain("Count the sheep");
	expect(await getOmpCommand(testEnv)).toContain("--tools read,bash --approval-mode always-ask");
	expect(existsSync(join(testEnv.cwd, "unapproved"))).toBe(false);
});
