import { expect } from "vitest";
import { HOUR, MINUTE } from "../../time";
import { expectPushTitles, WAITING_RESUMED_FINISHED } from "../support/assertions";
import { TASK } from "../support/environment";
import { scenario } from "../support/scenario";
import { waitUntil } from "../support/wait";
import { anthropic, createHttpError, LIMIT_TEXT } from "../support/wire";

async function startWaitingRun(testEnv, limit = {}, ...args) {
	const resetAt = testEnv.api.limit(3 * HOUR, limit);
	const omp = testEnv.startPrintMode(...args, TASK);
	await waitUntil(() => /limit reached\. Resuming at/.test(omp.stderr));
	return { omp, resetAt };
}

scenario("omp -p resumes after a suspend and a late reset, and prints only the response", async (testEnv, api) => {
	const { omp, resetAt } = await startWaitingRun(testEnv, { lateMs: 10 * MINUTE });
	testEnv.advanceClockTo(resetAt);
	await waitUntil(() => api.rejected.length >= 3);
	testEnv.advanceClock(15 * MINUTE);
	expect(await omp.done).toMatchObject({ code: 0, stdout: "DONE\n" });
	expect(api.succeeded).toHaveLength(1);
	await expectPushTitles(api, WAITING_RESUMED_FINISHED);
});

scenario("--mode json detects an early reset, and keeps stdout to JSON", async (testEnv, api) => {
	const { omp } = await startWaitingRun(testEnv, {}, "--mode", "json");
	api.lift();
	testEnv.advanceClock(10 * MINUTE);
	const { code, stdout } = await omp.done;
	const events = stdout
		.trim()
		.split("\n")
		.map(line => JSON.parse(line));
	expect(code).toBe(0);
	expect(events.findLast(event => event.type === "message_end").message.content[0].text).toBe("DONE");
});

scenario("omp -p waits when its response is interrupted in a tool call", async (testEnv, api) => {
	api.intercept = () =>
		anthropic.createResponse(["Writing", { tool: "write", input: { path: "a", content: "a" } }], { streamError: true });
	const { omp, resetAt } = await startWaitingRun(testEnv);
	api.intercept = () => {};
	testEnv.advanceClockTo(resetAt);
	expect(await omp.done).toMatchObject({ code: 0, stdout: "DONE\n" });
});

scenario("omp -p waits with omp's retries off", { retry: { enabled: false } }, async testEnv => {
	const { omp, resetAt } = await startWaitingRun(testEnv);
	testEnv.advanceClockTo(resetAt);
	expect(await omp.done).toMatchObject({ code: 0, stdout: "DONE\n" });
});

scenario("Ctrl-C ends a waiting run, and its wait", async testEnv => {
	const { omp } = await startWaitingRun(testEnv);
	await omp.kill("SIGINT");
	expect(await omp.done).toMatchObject({ code: 130, stdout: "" });
	expect((await testEnv.listSessions()).filter(session => session.limit)).toEqual([]);
	expect(await (await testEnv.startRpc("--continue")).command("status")).toContain("Nothing is waiting");
});

scenario("--max-time ends a waiting run", async (testEnv, api) => {
	const earliestDeadline = api.now() + HOUR;
	// The rejection comes at least 15 s before the deadline, whatever omp's startup time.
	api.intercept = () => testEnv.advanceClockTo(earliestDeadline - 15_000);
	const { omp } = await startWaitingRun(testEnv, {}, "--max-time", "3600");
	expect(await omp.done).toMatchObject({ code: 1, stdout: "" });
	expect(api.requests).toHaveLength(1);
});

scenario("the companion command can cancel a headless wait", async testEnv => {
	const { omp } = await startWaitingRun(testEnv);
	expect((await testEnv.runCli("cancel", "--all")).code).toBe(0);
	expect(await omp.done).toMatchObject({ code: 1, stderr: expect.stringContaining(LIMIT_TEXT) });
});

for (const [name, settings, args] of [
	["enabled is off", { ENABLED: "off" }, []],
	["--no-auto-resume is given", {}, ["--no-auto-resume"]],
	["the wait is beyond maxWaitHours", { MAX_WAIT_HOURS: 2 }, []],
]) {
	scenario(`omp -p exits as it would without the extension when ${name}`, { settings }, async (testEnv, api) => {
		api.limit(3 * HOUR);
		const { code, stdout, stderr } = await testEnv.startPrintMode(...args, TASK).done;
		expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
		expect(stderr.trim().split("\n").at(-1)).toContain(LIMIT_TEXT);
		expect(api.requests).toHaveLength(1);
	});
}

scenario("omp -p exits on a rejection that is not retryable", async (testEnv, api) => {
	api.intercept = () => createHttpError(429, "Usage credits are required for long context requests.");
	expect(await testEnv.startPrintMode(TASK).done).toMatchObject({
		code: 1,
		stderr: expect.stringMatching(/Auto-resume: .*credits/),
	});
});

scenario("maxResumes applies to omp -p", { settings: { MAX_RESUMES: 1 } }, async (testEnv, api) => {
	const { omp, resetAt } = await startWaitingRun(testEnv);
	api.reply = () => {
		api.limit(HOUR);
		return [{ tool: "write", input: { path: "a.txt", content: "a" } }];
	};
	testEnv.advanceClockTo(resetAt);
	expect(await omp.done).toMatchObject({ code: 1, stderr: expect.stringContaining("maxResumes (1)") });
});
