// Commands stay correct when the data directory is deleted, or a file cannot be written.

import { rmSync, statSync } from "node:fs";
import { expect } from "vitest";
import { HOUR } from "../../time";
import { expectNoRequests } from "../support/assertions";
import { TASK } from "../support/environment";
import { expectOnlyUnrelatedRun, queuePrompt, RESUME_OVERDUE } from "../support/queue";
import { scenario } from "../support/scenario";
import { PRLIMIT } from "../support/tools";
import { waitForTicks, waitUntil } from "../support/wait";

const DEPLOY = "Then deploy it";

/** Simulates a full disk: a write by `omp` past `maxBytes` of any file fails with EFBIG. */
async function limitFileSize(testEnv, omp, maxBytes) {
	const result = await testEnv.spawn([PRLIMIT, "--pid", `${omp.process.pid}`, `--fsize=${maxBytes}:`]).done;
	expect(result).toMatchObject({ code: 0 });
}

scenario("the cancel of a stopped session survives deleting the data directory", async (testEnv, api) => {
	const { omp } = await testEnv.startBlockedSession(HOUR);
	const { sessionFile } = await omp.call({ type: "get_state" });
	await queuePrompt(testEnv, DEPLOY);
	await omp.kill();
	expect(await testEnv.runCli("cancel", "project")).toMatchObject({ code: 0, stdout: expect.stringContaining(DEPLOY) });
	rmSync(testEnv.store, { recursive: true });
	const reopened = await testEnv.startRpc("--resume", sessionFile, RESUME_OVERDUE);
	await expectNoRequests(testEnv);
	await expectOnlyUnrelatedRun(api, reopened);
	expect(api.succeeded[0].body).toContain(TASK);
});

scenario(
	"status and cancel --all reach a session that cannot write its record",
	{ needs: [PRLIMIT] },
	async (testEnv, api) => {
		const omp = await testEnv.startRpc();
		await waitUntil(async () => (await testEnv.listSessions()).length);
		await limitFileSize(testEnv, omp, 0);
		api.limit(HOUR);
		omp.prompt(TASK);
		await omp.waitForCountdown();
		expect(await testEnv.listSessions()).toMatchObject([{ state: "waiting" }]);

		// A session that starts on a full disk has no record file at all.
		for (const path of new Bun.Glob("sessions/*.json").scanSync({ cwd: testEnv.store, absolute: true })) rmSync(path);
		expect(await testEnv.listSessions()).toMatchObject([{ state: "waiting" }]);
		expect(await testEnv.runCli("cancel", "--all")).toMatchObject({
			code: 0,
			stdout: expect.stringContaining("Cancelled."),
		});
		expect(await testEnv.listSessions()).toMatchObject([{ state: "idle" }]);
		await expectNoRequests(testEnv);
	},
);

scenario(
	"with a session file that cannot grow, send --queue is refused and a reopening does not resume again",
	{ needs: [PRLIMIT] },
	async (testEnv, api) => {
		const omp = await testEnv.startRpc();
		const reset = api.limit(HOUR);
		// The padding keeps the record, which stays writable, far below the size limit.
		omp.prompt(TASK.padEnd(100_000, "."));
		await omp.waitForCountdown();
		const { sessionFile } = await omp.call({ type: "get_state" });
		await limitFileSize(testEnv, omp, statSync(sessionFile).size);
		const { code, stdout } = await testEnv.runCli("send", "--queue", "project", DEPLOY);
		testEnv.advanceClockTo(reset);
		await omp.waitForToast(/Resumed after/);
		await waitForTicks();
		const requestCount = api.succeeded.length;
		await omp.kill();
		await testEnv.startRpc("--resume", sessionFile, RESUME_OVERDUE);
		await waitForTicks();
		expect({ code, stdout, requestCount, extraCount: api.succeeded.length - requestCount }).toEqual({
			code: 1,
			stdout: "",
			requestCount: 1,
			extraCount: 0,
		});
	},
);
