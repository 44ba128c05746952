// An overridden pause applies to the whole session.

import { expect } from "vitest";
import { HOUR } from "../../time";
import { TASK } from "../support/environment";
import { createBashCall } from "../support/launching";
import { scenario } from "../support/scenario";
import { waitUntil } from "../support/wait";

const options = { settings: { PAUSE_AT_PERCENT: 90 } };

/** Starts a session that pauses after its first tool call. */
async function startPausedSession(testEnv, api) {
	api.limit(2 * HOUR, { percent: 92, rejectsRequests: false });
	api.reply = () => [createBashCall("true")];
	const omp = await testEnv.startRpc();
	omp.prompt(TASK);
	await omp.waitForToast(/pause reached/);
	return omp;
}

scenario("after /auto-resume now lifts a pause, a new subagent does not pause", options, async (testEnv, api) => {
	testEnv.write(
		".omp/agent/agents/counter.md",
		"---\nname: counter\ndescription: Counts\nblocking: true\n---\nCount.\n",
	);
	const omp = await startPausedSession(testEnv, api);
	const tasks = [{ agent: "counter", task: "Count the rows", solutionSpace: "narrow" }];
	const parentResponses = [[{ tool: "task", input: { context: "none", tasks } }], ["DONE"]];
	const subagentResponses = [[createBashCall("true")]];
	api.reply = ({ body }) => (body.includes(TASK) ? parentResponses : subagentResponses).shift() ?? ["812 rows"];
	await omp.command("now");
	const getPauseCount = () => omp.toasts.filter(text => text.includes("pause reached")).length;
	await waitUntil(() => parentResponses.length === 0 || getPauseCount() > 1);
	expect(getPauseCount()).toBe(1);
	expect(api.succeeded.at(-1).body).toContain("812 rows");
});

scenario("send to a paused session says that it lifts the pause", options, async (testEnv, api) => {
	await startPausedSession(testEnv, api);
	api.reply = () => ["DONE"];
	const { code, stdout } = await testEnv.runCli("send", "project", "Skip the indexes");
	await waitUntil(() => api.succeeded.some(({ body }) => body.includes("Skip the indexes")));
	expect(code).toBe(0);
	expect(stdout).not.toContain("once the wait is over");
	expect(stdout).toContain("pause");
});
