// Steps that the tests of the prompt queue share.

import { expect } from "vitest";
import { waitForTicks, waitUntil } from "./wait";

export const RESUME_OVERDUE = "--auto-resume-overdue";

/** Runs `send --queue` for the session in `project`, and expects it to accept the prompt. */
export async function queuePrompt(testEnv, ...words) {
	expect(await testEnv.runCli("send", "--queue", "project", ...words)).toMatchObject({ code: 0, stderr: "" });
}

/** Returns, for each successful request, which of `prompts` its conversation contains, repeats included. */
export const getPromptsByRequest = (api, prompts) =>
	api.succeeded.map(({ body }) => body.match(new RegExp(prompts.join("|"), "g")) ?? []);

/** Sends an unrelated prompt, and expects its request to be the only one that follows. */
export async function expectOnlyUnrelatedRun(api, omp) {
	const requestCount = api.requests.length;
	omp.prompt("An unrelated question");
	await waitUntil(() => api.requests.length > requestCount);
	await omp.waitForIdle();
	await waitForTicks();
	expect(api.requests).toHaveLength(requestCount + 1);
}

/** Installs an extension that kills omp once, at the first `eventName` for which the expression `condition` is true. */
export function installCrashHook(testEnv, eventName, condition) {
	testEnv.write(
		".omp/agent/extensions/crash.ts",
		`import { existsSync, writeFileSync } from "node:fs";
		export default pi => pi.on("${eventName}", event => {
			const marker = process.env.HOME + "/crashed";
			if (existsSync(marker) || !(${condition})) return;
			writeFileSync(marker, "yes");
			process.kill(process.pid, "SIGKILL");
		});`,
	);
}
