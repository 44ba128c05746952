// omp's fallback chain, with every model in it exhausted.

import { expect } from "vitest";
import { HOUR, MINUTE } from "../../time";
import { expectSingleResume } from "../support/assertions";
import { startFailedSession } from "../support/attempts";
import { delegateToSubagents } from "../support/delegate";
import { TASK } from "../support/environment";
import { scenario } from "../support/scenario";
import { waitForTicks, waitUntil } from "../support/wait";
import { createHttpError } from "../support/wire";

const withFallback = { retry: { fallbackChains: { default: ["openai-codex/gpt-6.1-sol"] } } };

for (const [primaryMs, fallbackMs, expectedProvider] of [
	[HOUR, 60 * HOUR, "anthropic"],
	[60 * HOUR, HOUR, "openai-codex"],
]) {
	scenario(
		`with the whole fallback chain exhausted, it waits for ${expectedProvider}, which resets first`,
		withFallback,
		async (testEnv, api) => {
			testEnv.logIn("a", "openai-codex");
			const addLimit = (durationMs, provider) =>
				api.limit(durationMs, { provider, window: durationMs > HOUR ? "7d" : "5h" });
			const resetAt = Math.min(addLimit(primaryMs, "anthropic"), addLimit(fallbackMs, "openai-codex"));
			const omp = await startFailedSession(testEnv);
			expect(new Set(api.rejected.map(request => request.provider))).toEqual(new Set(["anthropic", "openai-codex"]));
			expect(omp.widget).toMatch(/resuming in (1h|59m)/);
			testEnv.advanceClockTo(resetAt + MINUTE);
			await expectSingleResume(api, omp, resetAt);
			expect(api.succeeded[0].provider).toBe(expectedProvider);
		},
	);
}

for (const [primaryMs, fallbackMs, trigger] of [
	[90 * HOUR, 60 * HOUR, "an early reset"],
	[60 * HOUR, 90 * HOUR, "a new credential"],
]) {
	const resetOrder = primaryMs < fallbackMs ? "soonest" : "latest";
	scenario(
		`${trigger} unblocks a chain's first model, whose reset is the ${resetOrder}`,
		withFallback,
		async (testEnv, api) => {
			testEnv.logIn("a", "openai-codex");
			api.limit(primaryMs, { provider: "anthropic", window: "7d" });
			api.limit(fallbackMs, { provider: "openai-codex", window: "7d" });
			const omp = await startFailedSession(testEnv);
			await waitForTicks();
			if (trigger === "a new credential") testEnv.logIn("b");
			else {
				api.lift("anthropic");
				testEnv.advanceClock(6 * MINUTE);
			}
			await omp.waitForToast(/Resumed/);
			await waitForTicks();
			expect(api.succeeded.map(({ provider }) => provider)).toEqual(["anthropic"]);
		},
	);
}

for (const lifted of ["anthropic", "openai-codex"]) {
	scenario(`omp -p resumes when the chain's ${lifted} is lifted early`, withFallback, async (testEnv, api) => {
		testEnv.logIn("a", "openai-codex");
		for (const provider of ["anthropic", "openai-codex"])
			api.limit(provider === lifted ? 5 * HOUR : 4 * HOUR, { provider });
		const omp = testEnv.startPrintMode(TASK);
		await waitUntil(() => omp.stderr.includes("Resuming at"));
		api.lift(lifted);
		testEnv.advanceClock(6 * MINUTE);
		await waitUntil(() => api.succeeded.length);
		expect(await omp.done).toMatchObject({ code: 0, stdout: expect.stringContaining("DONE") });
		expect(api.succeeded.map(({ provider }) => provider)).toEqual([lifted]);
	});
}

scenario(
	"a subagent returns to its chain's first model, with no rejected attempt",
	withFallback,
	async (testEnv, api) => {
		testEnv.logIn("a", "openai-codex");
		const delegation = delegateToSubagents(testEnv, 1, 3 * HOUR, { provider: "anthropic" });
		api.limit(60 * HOUR, { provider: "openai-codex", window: "7d" });
		const omp = await testEnv.startRpc();
		omp.prompt(TASK);
		await waitUntil(() => /subagent resuming in/.test(omp.widget));
		await waitForTicks();
		const { length } = api.rejected;
		testEnv.advanceClockTo(delegation.reset + MINUTE);
		await waitUntil(() => delegation.findFirstRequests(api.succeeded).length);
		expect(api.rejected).toHaveLength(length);
	},
);

scenario(
	"the first model is used again, though the first attempt goes to a fallback that fails permanently",
	withFallback,
	async (testEnv, api) => {
		testEnv.logIn("a", "openai-codex");
		api.intercept = ({ provider }) => (provider === "openai-codex" ? createHttpError(400, "No such model") : undefined);
		const resetAt = api.limit(HOUR, { provider: "anthropic" });
		const omp = await startFailedSession(testEnv);
		await omp.command("now");
		await omp.waitForToast(/Waiting until/);
		await omp.waitForIdle();
		testEnv.advanceClockTo(resetAt + MINUTE);
		await expectSingleResume(api, omp, resetAt);
		expect(api.succeeded[0].provider).toBe("anthropic");
	},
);
