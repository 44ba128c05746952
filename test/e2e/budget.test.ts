// Follows docs/budget.md.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { DAY, HOUR } from "../../time";
import { configureGitRepositories, listTasks, waitForTaskStates } from "../support/backlog";
import { delegateToSubagents } from "../support/delegate";
import { TASK } from "../support/environment";
import { createBashCall, listRunningOmps } from "../support/launching";
import { scenario } from "../support/scenario";
import { TMUX } from "../support/tools";
import { waitUntil } from "../support/wait";

const RESERVE = { WEEKLY_RESERVE_PERCENT: 20 };
const needs = [TMUX];

const countPausedAtDeadline = async testEnv =>
	(await listRunningOmps(testEnv)).filter(({ wait }) => wait?.stage === "deadline").length;

scenario(
	"a message lifts the reserve for its run, and not for a queued prompt",
	{ settings: RESERVE },
	async (testEnv, api) => {
		api.limit(3 * DAY, { window: "7d", percent: 85, rejectsRequests: false });
		const responses = [[createBashCall("true")], [createBashCall("true")], [createBashCall("true")]];
		api.reply = () => responses.shift() ?? ["DONE"];
		const omp = await testEnv.startRpc();
		const getPauseCount = () => omp.toasts.filter(text => text.includes("pause reached (weeklyReservePercent)")).length;
		omp.prompt(TASK);
		await waitUntil(() => getPauseCount() === 1 && api.pushes.length > 0);
		expect(api.requests).toHaveLength(1);
		expect(api.pushes[0]).toMatchObject({
			headers: { priority: "high" },
			body: expect.stringContaining("weeklyReservePercent"),
		});

		await testEnv.runCli("send", "--queue", "project", "Write the summary");
		expect((await testEnv.runCli("send", "project", "Finish this one")).stdout).toContain("for this run only");
		await waitUntil(() => getPauseCount() === 2);
		expect(api.requests).toHaveLength(4);
		testEnv.advanceClock(3 * DAY + HOUR);
		await waitUntil(() => api.succeeded.at(-1).body.includes("Write the summary"));
	},
);

scenario(
	"the reserve starts no task, and up checks a repository that has only a backlog",
	{ needs, settings: RESERVE, config: { tools: { approvalMode: "write" } } },
	async (testEnv, api) => {
		api.limit(3 * DAY, { window: "7d", percent: 85, rejectsRequests: false });
		configureGitRepositories(testEnv, { api: {} });
		await testEnv.runCli("task", "add", "api", "First");
		const { stdout } = await testEnv.runCli("up");
		expect(stdout).toContain("weeklyReservePercent (20) keeps the rest of Claude 7 Day");
		expect(stdout).toMatch(/Before you leave:.*Claude 7 Day 85%.*Pushes: .*The approval mode is write/s);
		expect(await listTasks(testEnv)).toMatchObject([{ state: "queued" }]);
		await waitUntil(() => api.pushes.length > 0);
		expect(api.pushes).toMatchObject([{ headers: { priority: "high" }, body: expect.stringContaining("on hold") }]);
		expect(api.requests).toEqual([]);

		writeFileSync(join(testEnv.store, "tasks.db"), "not a database");
		await waitUntil(() => api.pushes.at(-1).body.startsWith("The task runner keeps failing"));
	},
);

scenario(
	"up --until pauses a running task and a wait, through a crash, until the next up",
	{ needs },
	async (testEnv, api) => {
		configureGitRepositories(testEnv, { api: {}, web: {} });
		for (const title of ["First", "Second"]) await testEnv.runCli("task", "add", "api", title);
		const firstResponse = Promise.withResolvers();
		api.reply = () => firstResponse.promise;
		expect(await testEnv.runCli("up", "--until", "soon")).toMatchObject({
			stderr: expect.stringContaining("is not a time"),
		});
		await testEnv.runCli("up");
		const { stdout } = await testEnv.runCli("up", "--until", "in 2 hours");
		expect(stdout.match(/Work pauses at|Quota used/g)).toEqual(["Quota used", "Work pauses at"]);
		api.limit(3 * DAY, { window: "7d" });
		await testEnv.runCli("send", "web", TASK);
		await waitUntil(async () =>
			(await testEnv.listSessions()).some(({ name, resumeAt }) => name === "web" && resumeAt),
		);

		testEnv.advanceClock(3 * DAY + HOUR);
		firstResponse.resolve([createBashCall("true")]);
		api.reply = () => ["DONE"];
		await waitUntil(async () => (await countPausedAtDeadline(testEnv)) === 2);
		const requestCount = api.requests.length;
		const { pid } = (await listRunningOmps(testEnv)).find(({ launch }) => launch.taskId);
		process.kill(pid, "SIGKILL");
		await waitUntil(async () =>
			(await listRunningOmps(testEnv)).some(
				omp => omp.launch.taskId && omp.pid !== pid && omp.wait?.stage === "deadline",
			),
		);
		expect((await testEnv.runCli("up", "--keep-until")).stdout).toContain("Nothing was started");
		expect(api.requests).toHaveLength(requestCount);
		const summaries = api.pushes.map(({ body }) => body).filter(body => body.includes("--until"));
		expect(summaries).toEqual(["Stopped by up --until: 1 unfinished, 1 not started."]);

		await testEnv.runCli("up");
		await waitForTaskStates(testEnv, { 1: "done", 2: "done" });
		await waitUntil(() => api.succeeded.some(({ body }) => body.includes(TASK)));
	},
);

scenario(
	"a subagent that is held for a limit pauses at the reserve, and resume lifts that",
	{ settings: RESERVE },
	async (testEnv, api) => {
		const { reset, findFirstRequests } = delegateToSubagents(testEnv, 1, 3 * HOUR);
		const omp = await testEnv.startRpc();
		omp.prompt(TASK);
		await waitUntil(() => omp.widget?.includes("subagent resuming in"));
		api.limit(3 * DAY, { window: "7d", percent: 85, rejectsRequests: false });
		testEnv.advanceClockTo(reset + HOUR);
		await waitUntil(() => omp.widget?.includes("weeklyReservePercent"));
		expect(findFirstRequests(api.succeeded)).toEqual([]);
		await omp.command("now");
		await waitUntil(() => findFirstRequests(api.succeeded).length === 1);
	},
);
