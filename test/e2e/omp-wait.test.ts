// With omp's own retry.waitForUsageReset on as well.

import { expect } from "vitest";
import { HOUR, MINUTE } from "../../time";
import {
	expectNoRequests,
	expectPushTitles,
	expectSingleResume,
	WAITING_RESUMED_FINISHED,
} from "../support/assertions";
import { countMessages } from "../support/attempts";
import { TASK } from "../support/environment";
import { scenario } from "../support/scenario";
import { waitForTicks, waitUntil } from "../support/wait";
import { anthropic } from "../support/wire";

const withOmpWait = { retry: { waitForUsageReset: true } };

async function startOmpWait(testEnv, durationMs, limit) {
	const omp = await testEnv.startRpc();
	let resetAt = 0;
	// The limit starts at the first request, so that it does not depend on omp's startup time.
	testEnv.api.intercept = request => {
		if (resetAt || !request.byAgent) return undefined;
		resetAt = testEnv.api.limit(durationMs, limit);
		return anthropic.createLimitResponse(resetAt - request.at);
	};
	omp.prompt(TASK);
	await omp.waitForToast(/omp is waiting for it/);
	return { omp, resetAt };
}

scenario("at an on-time reset omp resumes by itself, and we only notify", withOmpWait, async (testEnv, api) => {
	const { omp, resetAt } = await startOmpWait(testEnv, 15_000);
	await expectSingleResume(api, omp, resetAt);
	expect(countMessages(api.succeeded[0], "continue")).toBe(0);
	await expectPushTitles(api, WAITING_RESUMED_FINISHED);
});

scenario("/auto-resume now wakes omp's wait, and so does an early reset", withOmpWait, async (testEnv, api) => {
	const { omp } = await startOmpWait(testEnv, 50 * HOUR, { window: "7d" });
	await omp.command("now");
	await omp.waitForToast(/still rejects requests/);
	// omp fetches a usage report at each rejection. One that arrived after the clock advance would count as fresh.
	await waitForTicks();
	api.lift();
	testEnv.advanceClock(6 * MINUTE);
	await expectSingleResume(api, omp, 0);
	expect(api.rejected).toHaveLength(2);
});

scenario("a message queued during omp's wait runs after the resumed work", withOmpWait, async (testEnv, api) => {
	const { omp } = await startOmpWait(testEnv, HOUR);
	await omp.call({ type: "follow_up", message: "Then the indexes" });
	api.lift();
	testEnv.advanceClock(6 * MINUTE);
	await waitUntil(() => api.succeeded.length === 2);
	expect(api.succeeded.map(request => request.body.includes("Then the indexes"))).toEqual([false, true]);
});

scenario("when omp gives up on a late reset, we take over", withOmpWait, async (testEnv, api) => {
	const { omp, resetAt } = await startOmpWait(testEnv, HOUR, { lateMs: 10 * MINUTE });
	testEnv.advanceClockTo(resetAt + 2000);
	await waitUntil(() => /retrying/.test(omp.widget));
	testEnv.advanceClock(11 * MINUTE);
	await expectSingleResume(api, omp, resetAt + 10 * MINUTE);
});

scenario("an early reset wakes omp -p", withOmpWait, async (testEnv, api) => {
	api.limit(3 * HOUR);
	const omp = testEnv.startPrintMode(TASK);
	await waitUntil(() => omp.stderr.includes("omp is waiting for it"));
	api.lift();
	testEnv.advanceClock(6 * MINUTE);
	expect(await omp.done).toMatchObject({ code: 0, stdout: "DONE\n" });
});

for (const [name, frame] of [
	["an abort", { type: "abort" }],
	["a cancel", { type: "prompt", message: "/auto-resume cancel" }],
]) {
	scenario(`after ${name}, nothing is sent`, withOmpWait, async testEnv => {
		const { omp } = await startOmpWait(testEnv, HOUR);
		omp.send(frame);
		await omp.waitForToast(/Wait ended/);
		await omp.waitForIdle();
		await expectNoRequests(testEnv);
	});
}
