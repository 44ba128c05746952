// Defines a concurrent test that has its own `TestEnvironment`.

import { test } from "vitest";
import { TestEnvironment } from "./environment";
import { currentProbeDirectory, STEP_TIMEOUT_MS } from "./wait";

/** `options` are passed to `TestEnvironment`. `needs` lists programs from tools.ts, without which the test is skipped. */
export function scenario(name, options, run = options) {
	const { needs = [], ...setup } = run === options ? {} : options;
	test.skipIf(!needs.every(Boolean)).concurrent(name, async ({ onTestFinished }) => {
		const testEnv = new TestEnvironment(setup);
		onTestFinished(() => testEnv.close(), STEP_TIMEOUT_MS);
		try {
			await currentProbeDirectory.run(testEnv.tickProbeDirectory, run, testEnv, testEnv.api);
		} catch (error) {
			console.error(`omp's log for "${name}":\n${testEnv.readLogLines().join("\n")}`);
			throw error;
		}
	});
}
