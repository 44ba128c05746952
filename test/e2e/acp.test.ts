// Waits and resumes as an ACP client observes them.

import { expect } from "vitest";
import { HOUR, MINUTE } from "../../time";
import { expectNoRequests } from "../support/assertions";
import { startEditor } from "../support/editor";
import { TASK } from "../support/environment";
import { scenario } from "../support/scenario";
import { waitUntil } from "../support/wait";

scenario("an editor receives the wait and the resumed work in the original session and turn", async (testEnv, api) => {
	const openSession = await startEditor(testEnv);
	const [session, otherSession] = [await openSession(), await openSession()];
	const resetAt = api.limit(2 * HOUR, { lateMs: MINUTE });
	const turn = session.prompt(TASK);
	await waitUntil(() => session.shown().includes("Claude 5 Hour limit reached. Resuming at"));
	testEnv.advanceClockTo(resetAt);
	await waitUntil(() => api.rejected.length > 1);
	testEnv.advanceClock(3 * MINUTE);
	expect(await turn).toMatchObject({ stopReason: "end_turn" });
	expect(session.shown()).toContain("DONE");
	expect(otherSession.shown().trim()).toBe("");
	expect(api.succeeded).toHaveLength(1);
	expect(api.succeeded[0].body).not.toContain("Resuming at");
});

scenario("the editor's stop button ends the wait", async (testEnv, api) => {
	const session = await (await startEditor(testEnv))();
	api.limit(2 * HOUR);
	const turn = session.prompt(TASK);
	await waitUntil(() => session.shown().includes("Resuming at"));
	await session.cancel();
	expect(await turn).toMatchObject({ stopReason: "cancelled" });
	await expectNoRequests(testEnv);
});
