// Messages that the user writes during a wait.

import { expect } from "vitest";
import { HOUR } from "../../time";
import { expectNoRequests, expectSingleResume } from "../support/assertions";
import { TASK } from "../support/environment";
import { scenario } from "../support/scenario";
import { TMUX } from "../support/tools";
import { waitForTicks, waitUntil } from "../support/wait";

const INDEXES = "Then add the indexes";
const DOCS = "And update the docs";

/** Expects one request for the interrupted work, and then one for each of `texts` in order. */
async function expectRunsInOrder(api, texts) {
	await waitUntil(() => api.succeeded.length > texts.length);
	await waitForTicks();
	const textsByRequest = api.succeeded.map(request => texts.filter(text => request.body.includes(text)));
	expect(textsByRequest).toEqual([[], ...texts.map((_, index) => texts.slice(0, index + 1))]);
}

scenario(
	"/queue is kept, shown in the countdown, and run after the interrupted work",
	{ needs: [TMUX], settings: { IDLE_SECONDS: 1 } },
	async (testEnv, api) => {
		const tui = await testEnv.startTui();
		const reset = api.limit(2 * HOUR);
		await tui.submit(TASK);
		await tui.waitForText(/resuming in/);
		await tui.submit(`/queue ${INDEXES}`);
		await tui.waitForText(/resuming in .* queued: Then add the indexes/);
		await tui.submit(`/queue ${DOCS}`);
		await tui.waitForText(/queued: Then add the indexes \(\+1\)/);
		expect(api.requests).toHaveLength(1);
		testEnv.advanceClockTo(reset);
		await expectRunsInOrder(api, [INDEXES, DOCS]);
		expect(tui.screen()).not.toContain("queued:");
	},
);

scenario("send --queue joins the same queue, which survives a restart", async (testEnv, api) => {
	const { omp, reset } = await testEnv.startBlockedSession(HOUR);
	omp.prompt(`/queue ${INDEXES}`);
	await omp.waitForToast(/Queued\. 1 message/);
	const [{ id }] = await testEnv.listSessions();
	expect(await testEnv.runCli("send", "--queue", id, DOCS)).toMatchObject({
		code: 0,
		stdout: expect.stringMatching(/Queued/),
	});
	await omp.kill();
	const reopened = await testEnv.startRpc("--resume", id);
	await reopened.waitForCountdown();
	expect(reopened.widget).toContain(`queued: ${INDEXES} (+1)`);
	expect(api.requests).toHaveLength(1);
	testEnv.advanceClockTo(reset);
	await expectRunsInOrder(api, [INDEXES, DOCS]);
});

scenario("a prompt that is queued behind a run stays queued when that run hits a limit", async (testEnv, api) => {
	const omp = await testEnv.startRpc();
	const rejectionGate = Promise.withResolvers();
	api.intercept = () => rejectionGate.promise;
	const reset = api.limit(HOUR);
	omp.prompt(TASK);
	await waitUntil(async () => (await testEnv.listSessions())[0]?.state === "working");
	expect((await testEnv.runCli("send", "--queue", "project", DOCS)).stdout).toContain(
		"Queued for after the current run",
	);
	rejectionGate.resolve();
	await omp.waitForCountdown();
	testEnv.advanceClockTo(reset);
	await expectRunsInOrder(api, [DOCS]);
});

scenario("an ordinary message is sent at once and, if it fails, is included in the resume", async (testEnv, api) => {
	const { omp, reset } = await testEnv.startBlockedSession(HOUR);
	omp.prompt(INDEXES);
	await omp.waitForToast(/still rejects requests.*Your message is kept, and goes with the resume/);
	expect(api.rejected[1].body).toContain(INDEXES);
	await omp.waitForIdle();
	const [{ id }] = await testEnv.listSessions();
	const { stdout, stderr } = await testEnv.runCli("send", id, DOCS);
	expect(stdout + stderr).toMatch(/still rejects requests.*Your message is kept/);
	testEnv.advanceClockTo(reset);
	await expectSingleResume(api, omp, reset);
	for (const text of [TASK, INDEXES, DOCS]) expect(api.succeeded[0].body).toContain(text);
});

scenario("a cancel shows the queued text, and never sends it", async (testEnv, api) => {
	const { omp } = await testEnv.startBlockedSession(HOUR);
	omp.prompt(`/queue ${INDEXES}`);
	await omp.waitForToast(/Queued\. 1 message/);
	await omp.command("cancel");
	await omp.waitForToast(/not sent: "Then add the indexes"/);
	await expectNoRequests(testEnv);
	omp.prompt("Something else");
	await waitUntil(() => api.succeeded.length);
	await waitForTicks();
	expect(api.succeeded.map(request => request.body.includes(INDEXES))).toEqual([false]);
});
