import { appendFileSync, copyFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { HOUR, MINUTE } from "../../time";
import {
	expectNoRequests,
	expectPushTitles,
	expectSingleResume,
	WAITING_RESUMED_FINISHED,
} from "../support/assertions";
import { TASK } from "../support/environment";
import { scenario } from "../support/scenario";
import { waitForTicks, waitUntil } from "../support/wait";

/** Restarts omp on the same session file. It passes `--resume`, since `--continue` opens a new one if omp's daemon is slow to say that the last is free. */
async function restartOmp(testEnv, omp, { signal = "SIGKILL", args = [] } = {}) {
	const { sessionFile } = await omp.call({ type: "get_state" });
	await omp.kill(signal);
	return testEnv.startRpc("--resume", sessionFile, ...args);
}

const evenIfOverdue = { args: ["--auto-resume-overdue"] };

for (const signal of ["SIGKILL", "SIGTERM"]) {
	scenario(`a wait survives ${signal}, and a finished one stays finished`, async (testEnv, api) => {
		const { omp, reset } = await testEnv.startBlockedSession(HOUR);
		const reopened = await restartOmp(testEnv, omp, { signal });
		await reopened.waitForCountdown();
		testEnv.advanceClockTo(reset);
		await expectSingleResume(api, reopened, reset);
		await restartOmp(testEnv, reopened, evenIfOverdue);
		await expectNoRequests(testEnv);
	});
}

scenario(
	"a turn that omp was holding is restored after a restart, and so is a message queued behind it",
	{ retry: { waitForUsageReset: true } },
	async (testEnv, api) => {
		const omp = await testEnv.startRpc();
		const reset = api.limit(HOUR);
		omp.prompt(TASK);
		await omp.waitForToast(/omp is waiting for it/);
		omp.prompt("/queue Then the indexes");
		await omp.waitForToast(/Queued\. 1 message/);
		const reopened = await restartOmp(testEnv, omp, { signal: "SIGTERM" });
		await reopened.waitForCountdown();
		testEnv.advanceClockTo(reset);
		await reopened.waitForToast(/Resumed after/);
		await waitUntil(() => api.succeeded.length >= 2);
		await waitForTicks();
		expect(api.succeeded.map(request => request.body.includes("Then the indexes"))).toEqual([false, true]);
		expect(reopened.widget).toBeUndefined();
	},
);

scenario("a cancelled wait, and off, stay so after a restart", async testEnv => {
	const { omp } = await testEnv.startBlockedSession(HOUR);
	await omp.command("cancel");
	await omp.command("off");
	const reopened = await restartOmp(testEnv, omp, evenIfOverdue);
	expect(await reopened.command("status")).toContain("off.");
	await reopened.command("on");
	await expectNoRequests(testEnv);
});

scenario("switching back to a session restores its wait", async (testEnv, api) => {
	const { omp, reset } = await testEnv.startBlockedSession(HOUR);
	const { sessionFile } = await omp.call({ type: "get_state" });
	await omp.call({ type: "new_session" });
	await waitUntil(() => !omp.widget);
	expect((await testEnv.listSessions()).map(session => session.state)).toEqual(["idle"]);
	await omp.call({ type: "switch_session", sessionPath: sessionFile });
	await omp.waitForCountdown();
	testEnv.advanceClockTo(reset);
	await expectSingleResume(api, omp, reset);
});

scenario("a copy of a waiting session does not inherit the wait", async testEnv => {
	const { omp } = await testEnv.startBlockedSession(HOUR);
	const { sessionFile } = await omp.call({ type: "get_state" });
	await omp.kill();
	await testEnv.startRpc("--fork", sessionFile);
	await expectNoRequests(testEnv);
});

scenario("a reset that passed while omp was closed is only offered", async (testEnv, api) => {
	const { omp, reset } = await testEnv.startBlockedSession(HOUR);
	const { sessionFile } = await omp.call({ type: "get_state" });
	await omp.kill();
	testEnv.advanceClock(72 * HOUR);
	const reopened = await testEnv.startRpc("--resume", sessionFile);
	await reopened.waitForToast(/while this session was closed\. To continue, type \/auto-resume now/);
	await expectNoRequests(testEnv);
	await reopened.command("now");
	await expectSingleResume(api, reopened, reset);
});

scenario("--auto-resume-overdue resumes an overdue wait", async (testEnv, api) => {
	const { omp, reset } = await testEnv.startBlockedSession(HOUR);
	const { sessionFile } = await omp.call({ type: "get_state" });
	await omp.kill();
	testEnv.advanceClock(72 * HOUR);
	await expectSingleResume(api, await testEnv.startRpc("--resume", sessionFile, "--auto-resume-overdue"), reset);
});

scenario("a resume that kill -9 cuts off is repeated, with no second message", async (testEnv, api) => {
	const { omp, reset } = await testEnv.startBlockedSession(HOUR);
	const isRequested = Promise.withResolvers();
	api.reply = () => new Promise(isRequested.resolve);
	testEnv.advanceClockTo(reset);
	await isRequested.promise;
	api.reply = () => ["DONE"];
	const reopened = await restartOmp(testEnv, omp, evenIfOverdue);
	await reopened.waitForCountdown();
	testEnv.advanceClock(MINUTE);
	await expectSingleResume(api, reopened, reset);
});

scenario("a second omp that opens a waiting session adds no resume", { daemon: true }, async (testEnv, api) => {
	const { omp, reset } = await testEnv.startBlockedSession(HOUR);
	await testEnv.startRpc("--resume", (await omp.call({ type: "get_state" })).sessionFile);
	testEnv.advanceClockTo(reset);
	// omp gives the second a copy of the session, unless its daemon is not up yet. Then either may resume.
	await waitUntil(() => api.succeeded.length);
	await waitForTicks();
	expect(api.succeeded).toHaveLength(1);
});

scenario("if another process has written to the session's file, this one does not resume", async testEnv => {
	const { omp } = await testEnv.startBlockedSession(HOUR);
	const { sessionFile } = await omp.call({ type: "get_state" });
	const { id: parentId } = JSON.parse(testEnv.read(sessionFile).trim().split("\n").at(-1));
	const message = { role: "user", content: [{ type: "text", text: "From elsewhere" }] };
	appendFileSync(sessionFile, `${JSON.stringify({ type: "message", id: "other", parentId, message })}\n`);
	await expectNoRequests(testEnv);
	await omp.waitForToast(/another omp has continued this session/);
});

scenario("--auto-resume-offer only offers a wait that is not yet due", async testEnv => {
	const { omp } = await testEnv.startBlockedSession(HOUR);
	const reopened = await restartOmp(testEnv, omp, { args: ["--auto-resume-offer"] });
	await reopened.waitForToast(/To continue, type \/auto-resume now/);
	await expectNoRequests(testEnv);
});

scenario("a saved wait from a later release is reported, and starts nothing", async testEnv => {
	const { omp } = await testEnv.startBlockedSession(HOUR);
	const { sessionFile } = await omp.call({ type: "get_state" });
	await omp.kill();
	testEnv.write(sessionFile, testEnv.read(sessionFile).replaceAll(/"data":\{"version":\d+,/g, '"data":{"version":99,'));
	await (await testEnv.startRpc("--resume", sessionFile)).waitForToast(/from a later release/);
	await expectNoRequests(testEnv);
});

scenario("a wait saved in format 1 opens and resumes", async (testEnv, api) => {
	const file = join(testEnv.home, "saved.jsonl");
	copyFileSync(join(import.meta.dirname, "../formats/session-v1.jsonl"), file);
	testEnv.write(file, testEnv.read(file).replace("/project", testEnv.cwd));
	await expectSingleResume(api, await testEnv.startRpc("--resume", file, "--auto-resume-overdue"), 0);
});

scenario("an unwritable store directory never stops a resume", async (testEnv, api) => {
	rmSync(testEnv.store, { recursive: true, force: true });
	testEnv.write(testEnv.store, "a file where the directory should be");
	const { omp, reset } = await testEnv.startBlockedSession(HOUR);
	expect(omp.widget).toContain("Claude 5 Hour");
	testEnv.advanceClockTo(reset);
	await expectSingleResume(api, omp, reset);
	await expectPushTitles(api, WAITING_RESUMED_FINISHED);
});

scenario("--no-auto-resume applies to that process only", async (testEnv, api) => {
	const omp = await testEnv.startRpc("--no-auto-resume");
	api.limit(HOUR);
	omp.prompt(TASK);
	await waitUntil(() => api.rejected.length);
	await omp.waitForIdle();
	const reopened = await restartOmp(testEnv, omp, { signal: "SIGTERM" });
	expect(await reopened.command("status")).toMatch(/^Auto-resume: on\./);
});
