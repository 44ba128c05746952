// A running session reads `omp plugin config` again when a run or a wait starts.

import { expect } from "vitest";
import { HOUR } from "../../time";
import { expectNoRequests } from "../support/assertions";
import { TASK } from "../support/environment";
import { createBashCall } from "../support/launching";
import { scenario } from "../support/scenario";
import { waitUntil } from "../support/wait";

/** Writes the file that `omp plugin config set` writes. */
function writePluginConfig(testEnv, settings) {
	testEnv.write(".omp/plugins/omp-plugins.lock.json", { plugins: {}, settings: { "omp-auto-resume": settings } });
}

scenario("a changed pauseAtPercent applies to the next run", async (testEnv, api) => {
	api.limit(2 * HOUR, { percent: 92, rejectsRequests: false });
	api.reply = () => (api.succeeded.length === 0 ? [createBashCall("true")] : ["DONE"]);
	const omp = await testEnv.startRpc();
	await omp.command("status");
	writePluginConfig(testEnv, { pauseAtPercent: 90 });
	omp.prompt(TASK);
	await waitUntil(() => omp.widget?.includes("pause") || api.requests.length > 1);
	expect(api.requests).toHaveLength(1);
});

scenario("a maxWaitHours that changes during a run applies to that run's wait", async (testEnv, api) => {
	api.limit(3 * HOUR);
	api.intercept = () => writePluginConfig(testEnv, { maxWaitHours: 1 });
	const omp = await testEnv.startRpc();
	omp.prompt(TASK);
	expect(await omp.waitForToast(/Resuming at|Not waiting/)).toContain("beyond maxWaitHours (1)");
	await expectNoRequests(testEnv);
});

scenario("maxWaitHours applies to a restored wait", async testEnv => {
	const { omp } = await testEnv.startBlockedSession(3 * HOUR);
	const { sessionFile } = await omp.call({ type: "get_state" });
	await omp.kill();
	writePluginConfig(testEnv, { maxWaitHours: 1 });
	const reopened = await testEnv.startRpc("--resume", sessionFile);
	expect(await waitUntil(() => reopened.toasts[0] ?? reopened.widget)).toContain("beyond maxWaitHours (1)");
	await expectNoRequests(testEnv);
});
