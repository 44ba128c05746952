// Follows docs/tasks.md, with no command that is not documented.

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { HOUR, MINUTE } from "../../time";
import {
	configureGitRepositories,
	listTasks,
	listTmuxSessions,
	parseTaskRequest,
	waitForTaskStates,
	waitForTmuxExit,
} from "../support/backlog";
import { getCheckoutState, runGit, writeFiles } from "../support/git";
import { CONFIG, createBashCall, createPendingResponse, getCliCommand, getOutputLines } from "../support/launching";
import { REPOSITORIES, stageFaults, TITLES } from "../support/nine-tasks";
import { scenario } from "../support/scenario";
import { TMUX } from "../support/tools";
import { waitUntil } from "../support/wait";
import { createHttpError } from "../support/wire";

const needs = [TMUX];

const waitForSession = (testEnv, name, state) =>
	waitUntil(async () =>
		(await testEnv.listSessions()).find(session => session.name === name && session.state === state),
	);

function getSessionPid(testEnv, id) {
	const [file] = new Bun.Glob(`sessions/${id}.*.json`).scanSync({ cwd: testEnv.store, absolute: true });
	return JSON.parse(readFileSync(file, "utf8")).pid;
}

scenario("an evening of nine tasks in three repositories", { needs }, async (testEnv, api) => {
	const checkouts = configureGitRepositories(testEnv, REPOSITORIES);
	writeFiles(checkouts[0], { "readme.txt": "uncommitted\n", "notes.txt": "untracked\n" });
	const checkoutStates = checkouts.map(getCheckoutState);

	const billingList = `# Tonight\r\n\r\n- [ ] ${TITLES[0]}\r\n  - to two decimals\r\n- [x] Old\r\n- [ ] ${TITLES[1]}\r\n`;
	await testEnv.runCli("task", "add", "billing", "--file", testEnv.write("billing.md", billingList));
	await testEnv.runCli("task", "add", "billing", TITLES[2], "--after", "1");
	await testEnv.startCli(["task", "add", "search", "-"], { stdin: Buffer.from(TITLES[3]) }).done;
	await testEnv.runCli("task", "add", "search", TITLES[4], "--after", "4");
	await testEnv.runCli("task", "add", "search", TITLES[5]);
	await testEnv.runCli("task", "add", "docs", "--file", testEnv.write("docs.md", `1. ${TITLES[6]}\n2. ${TITLES[7]}\n`));

	const { faults, pendingIds, checkMessageIds, startSearch, startLimit } = stageFaults(testEnv);
	const getPushBodies = title => api.pushes.filter(push => push.headers.title === title).map(({ body }) => body);

	expect(await getOutputLines(testEnv, "up")).toEqual(
		expect.arrayContaining([
			"billing: task 1 is running, as billing-task-1; 2 not started",
			"docs: task 7 is running, as docs-task-7; 1 not started",
		]),
	);
	startSearch();
	await testEnv.runCli("task", "add", "docs", TITLES[8]);

	// A bad request, then an outage.
	await waitForSession(testEnv, "search-task-6", "waiting");
	await waitForTaskStates(testEnv, { 4: "failed", 5: "skipped", 6: "running" });
	faults.isOutage = false;
	await waitForTaskStates(testEnv, { 6: "done" });

	// A crash.
	await waitUntil(() => pendingIds.has(7));
	process.kill(getSessionPid(testEnv, (await waitForSession(testEnv, "docs-task-7", "working")).id), "SIGKILL");
	await waitForTaskStates(testEnv, { 7: "done" });

	// A limit, and a reboot during it.
	await waitUntil(() => pendingIds.has(8));
	const reset = startLimit(2 * HOUR);
	await waitForSession(testEnv, "billing-task-1", "waiting");
	await waitUntil(() => getPushBodies("omp is waiting").length === 2);
	await testEnv.killTmux();
	expect((await testEnv.runCli("task", "list")).stdout).toContain("billing: not running");
	expect((await testEnv.runCli("up", "billing", "docs")).code).toBe(0);
	await waitForSession(testEnv, "billing-task-1", "waiting");
	await waitForSession(testEnv, "docs-task-8", "waiting");
	testEnv.advanceClockTo(reset + MINUTE);

	// A question, a check that passes at its second run, and one that never does.
	const states = ["done", "asking", "done", "failed", "skipped", "done", "done", "done", "failed"];
	const tasks = await waitForTaskStates(testEnv, Object.fromEntries(states.map((state, index) => [index + 1, state])));
	expect(tasks.flatMap(({ reason }) => reason?.text ?? [])).toEqual([
		"Postgres or SQLite?",
		"HTTP 400: unexpected role",
		"It depends on task 4, which failed.",
		"The check failed with exit code 1: 2 TESTS FAIL",
	]);
	expect(tasks[0]).toMatchObject({
		prompt: "Fix the rounding\n- to two decimals",
		branch: "task/1-fix-the-rounding",
		changes: { fileCount: 1, addedLines: 1, removedLines: 0 },
		check: "passed",
		lastAnswer: "Task 1 is complete.",
	});
	expect(runGit(tasks[2].worktree, "status", "--short")).toBe("?? task-1.txt\n?? task-3.txt");
	expect(checkMessageIds.sort()).toEqual([3, 9, 9]);

	await waitUntil(() => getPushBodies("omp finished its backlog").length > 0);
	expect(getPushBodies("omp finished its backlog")).toEqual(["5 done, 1 needs you, 2 failed, 1 skipped."]);
	expect(getPushBodies("omp is waiting")).toHaveLength(2);
	expect(getPushBodies("omp resumed")).toHaveLength(2);
	expect(getPushBodies("omp finished")).toEqual([]);
	expect(getPushBodies("omp needs you")).toEqual(
		expect.arrayContaining(["Task 2 asks a question.", "Task 9 failed its check."]),
	);
	expect(JSON.stringify(api.pushes)).not.toMatch(/Postgres|billing|rounding|TESTS FAIL/);
	expect(listTmuxSessions(testEnv)).toEqual(["omp-billing-task-2", "omp-task-runner"]);

	expect((await testEnv.runCli("status")).stdout).toMatch(/^1 needs you.*billing-task-2 +asking.*Postgres or SQLite/s);

	const report = JSON.parse((await testEnv.runCli("report", "--json")).stdout);
	expect(report).toMatchObject({ version: 1, resumeCount: 2, weeklyQuotas: [{ startPercent: 31, endPercent: 31 }] });
	expect(report.entries.map(({ taskId, state }) => [taskId, state])).toEqual(tasks.map(({ id, state }) => [id, state]));
	expect(report.entries[0].costUsd).toBeGreaterThan(0);
	const { stdout: reportText } = await testEnv.runCli("report");
	expect(reportText).toMatch(/^Since .*: 5 done, 1 needs you, 2 failed, 1 skipped\. Weekly quota 31% -> 31%\. Waited /);
	expect(reportText).toMatch(
		/billing +1 +Fix the rounding +done .* task\/1-fix-the-rounding +1 file \+1 -0 +check passed\n/,
	);
	expect(reportText).toMatch(/search +4 .* failed .*HTTP 400.* task retry 4\n/);
	const reportCommand = ["sh", "-c", '"$@"; echo END; read -r _', "sh", ...getCliCommand(testEnv, "report")];
	const terminal = testEnv.startTerminal(reportCommand, 80);
	await terminal.waitForText(/END/);
	// `-J` joins the lines that the terminal had to wrap.
	const reportLines = testEnv.runTmux("capture-pane", "-p", "-J", "-S-", "-t", terminal.pane).split("\n");
	testEnv.runTmux("kill-pane", "-t", terminal.pane);
	expect(reportLines.filter(line => line.trimEnd().length > 80)).toEqual([]);
	expect(reportLines.join("\n")).toMatch(/Fix the rounding +done .*\n +task\/1-fix-the-rounding .*check passed/);

	// The morning: answer the question, and retry the failed task.
	faults.isBadRequest = false;
	expect((await testEnv.runCli("task", "retry", "4")).stdout).toContain("Task 5 is queued again.");
	await testEnv.runCli("up", "search");
	await testEnv.runCli("send", "billing-task-2", "Use Postgres");
	await waitForTaskStates(testEnv, { 2: "done", 4: "done", 5: "done" });
	await waitForTmuxExit(testEnv);

	expect(testEnv.read("runs").trim().split("\n").sort().join("")).toBe("123456789");
	expect(api.requests.filter(request => parseTaskRequest(request, TITLES).titles.length !== 1)).toEqual([]);
	expect(checkouts.map(getCheckoutState)).toEqual(checkoutStates);

	const requestCount = api.requests.length;
	expect((await testEnv.runCli("work", "7")).stdout).toContain("docs-task-7 is running");
	expect(await waitForSession(testEnv, "docs-task-7", "idle")).toMatchObject({ id: tasks[6].sessionId });
	expect(api.requests).toHaveLength(requestCount);

	// Take a result with the commands that `task show` prints, and clean up.
	const { stdout } = await testEnv.runCli("task", "show", "7");
	expect(stdout).toContain("+++ b/task-7.txt");
	await testEnv.spawn(["sh", "-ec", stdout.match(/^ {2}git .*/gm).join("\n")]).done;
	expect(existsSync(join(checkouts[2], "task-7.txt"))).toBe(true);
	expect(await getOutputLines(testEnv, "task", "remove", "7", "8")).toEqual([
		"Task 7: removed.",
		expect.stringContaining("Task 8: removed. Its worktree holds changes"),
	]);
	expect([tasks[6], tasks[7]].map(({ worktree }) => existsSync(worktree))).toEqual([false, true]);
});

scenario(
	"a failure that would hit every task holds the backlog, and down loses no task",
	{ needs },
	async (testEnv, api) => {
		const [path] = configureGitRepositories(testEnv, { api: { args: ["--no-such-flag"] } });
		// With an ignored file, omp creates the worktree.
		writeFiles(path, { ".git/info/exclude": "cache\n", cache: "" });
		await testEnv.runCli("task", "add", "api", TITLES[0]);
		await testEnv.runCli("task", "add", "api", TITLES[1], "--in-place");
		expect(await testEnv.runCli("up")).toMatchObject({ code: 1, stderr: expect.stringContaining("--no-such-flag") });
		await waitForTaskStates(testEnv, { 1: "queued", 2: "queued" });

		testEnv.write(CONFIG, { repositories: [{ path }] });
		api.reply = () => createHttpError(404, "No such model");
		await testEnv.runCli("up");
		const [blocked] = await waitForTaskStates(testEnv, { 1: "asking", 2: "queued" });
		expect(blocked.reason.kind).toBe("blocked");
		await waitUntil(async () =>
			(await testEnv.runCli("task", "list")).stdout.includes("api: on hold. Task 1 failed on an error"),
		);

		let isPending = false;
		api.reply = request => {
			const { titles, toolCallCount } = parseTaskRequest(request, TITLES);
			if (toolCallCount === 0) return [createBashCall("echo once >> result.txt")];
			if (titles[0] === TITLES[0] || isPending) return ["Complete."];
			isPending = true;
			return createPendingResponse();
		};
		await testEnv.runCli("up");
		await waitUntil(() => isPending);

		// The runner's pane runs a shell, which restarts the runner.
		const shellPid = testEnv.runTmux("list-panes", "-t", "=omp-task-runner:", "-F", "#{pane_pid}").trim();
		const getRunnerPid = () => Number(Bun.spawnSync(["pgrep", "-P", shellPid]).stdout);
		const runnerPid = getRunnerPid();
		expect(runnerPid).toBeGreaterThan(0);
		process.kill(runnerPid, "SIGKILL");
		await waitUntil(() => ![0, runnerPid].includes(getRunnerPid()));

		await testEnv.runCli("down", "api", "--yes");
		await waitForTmuxExit(testEnv);
		await testEnv.runCli("up");
		const tasks = await waitForTaskStates(testEnv, { 1: "done", 2: "done" });
		expect([tasks[0].worktree, path].map(directory => testEnv.read(join(directory, "result.txt")))).toEqual([
			"once\n",
			"once\n",
		]);
	},
);

scenario(
	"a stall and an approval are set aside, and no task starts into a known limit",
	{ needs, settings: { STALL_MINUTES: 0.1 } },
	async (testEnv, api) => {
		const [path] = configureGitRepositories(testEnv, { api: {} });
		// The file is untracked, and so is not in a task's worktree.
		await Bun.write(join(path, ".omp/config.yml"), "tools:\n  approvalMode: always-ask\n");
		for (const title of TITLES.slice(0, 2)) await testEnv.runCli("task", "add", "api", title);
		const stallEnded = Promise.withResolvers();
		const replies = [() => createPendingResponse(stallEnded.promise), () => [createBashCall("touch made")]];
		api.reply = request => replies[TITLES.indexOf(parseTaskRequest(request, TITLES).titles[0])]?.() ?? ["Complete."];
		await testEnv.runCli("up");
		const getReasonKinds = async () => (await listTasks(testEnv)).map(({ reason }) => reason?.kind).join();
		await waitUntil(async () => (await getReasonKinds()) === "stalled,dialog");
		expect((await testEnv.runCli("report")).stdout).toContain("approve api-task-2");
		expect(await getOutputLines(testEnv, "task", "remove", "2")).toEqual(["Task 2: removed."]);
		stallEnded.resolve();
		await waitForTaskStates(testEnv, { 1: "done" });
		await waitForTmuxExit(testEnv);
		expect(await testEnv.listSessions()).toEqual([]);

		// Only the stored usage report tells of this limit.
		const { omp, reset } = await testEnv.startBlockedSession(HOUR);
		await omp.command("cancel");
		await omp.kill();
		const requestCount = api.requests.length;
		await testEnv.runCli("task", "add", "api", TITLES[2]);
		expect((await testEnv.runCli("up")).stdout).toMatch(/api: 1 not started\. The Claude 5 Hour limit resets at/);
		expect(listTmuxSessions(testEnv)).toEqual(["omp-task-runner"]);
		const listHoldPushes = () => api.pushes.filter(({ body }) => body.startsWith("The backlog is on hold."));
		await waitUntil(() => listHoldPushes().length > 0);

		// Once that report is old, the task's omp reads a new one, and the task is held again.
		testEnv.advanceClock(20 * MINUTE);
		await waitUntil(async () => {
			const [, { state, worktree }] = await listTasks(testEnv);
			return state === "queued" && worktree;
		});
		testEnv.advanceClockTo(reset + MINUTE);
		await waitForTaskStates(testEnv, { 3: "done" });
		expect(listHoldPushes()).toHaveLength(1);
		expect(api.requests.slice(requestCount).map(({ status }) => status)).toEqual([200]);
	},
);

scenario(
	"a dead login holds the backlog, and a message during the check is part of the task",
	{ needs },
	async (testEnv, api) => {
		const check = 'echo run >> "$HOME/checks"; until test -e "$HOME/released"; do sleep 0.2; done';
		configureGitRepositories(testEnv, { api: { check } });
		await testEnv.runCli("task", "add", "api", TITLES[0]);
		api.reply = () => createHttpError(401, "Invalid bearer token");
		await testEnv.runCli("up");
		expect((await waitForTaskStates(testEnv, { 1: "asking" }))[0].reason.kind).toBe("blocked");

		const responses = [["First answer."], ["Second answer."]];
		api.reply = () => responses.shift();
		testEnv.logIn("b");
		await waitUntil(() => testEnv.read("checks"));
		await testEnv.runCli("send", "api-task-1", "One more thing");
		await waitUntil(async () => (await testEnv.listSessions())[0].outcome?.text.includes("Second answer."));
		testEnv.write("released", "");
		expect((await waitForTaskStates(testEnv, { 1: "done" }))[0].lastAnswer).toBe("Second answer.");
		expect(testEnv.read("checks")).toBe("run\nrun\n");
	},
);

scenario("concurrent task commands all take effect, and bad input adds nothing", async testEnv => {
	configureGitRepositories(testEnv, { api: {} });
	const prompts = ["A", "B", "C", "D", "E", "F"];
	await Promise.all(prompts.map(prompt => testEnv.runCli("task", "add", "api", prompt)));
	const results = await Promise.all([
		testEnv.runCli("task", "add", "web", "G"),
		testEnv.runCli("task", "add", "api"),
		testEnv.runCli("task", "add", "api", "--file", testEnv.write("prose.md", "No list here.")),
		testEnv.runCli("task", "add", "api", "--file", testEnv.write("large.md", "- G\n".repeat(300_000))),
	]);
	const messages = ['No repository "web"', "--file <path>", "no open list item", "limit of 1 MB"];
	expect(results).toMatchObject(messages.map(text => ({ code: 2, stderr: expect.stringContaining(text) })));
	expect((await listTasks(testEnv)).map(({ prompt }) => prompt).sort()).toEqual(prompts);
});
