import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

export default defineConfig({
	test: {
		include: ["test/**/*.test.ts"],
		globalSetup: ["test/support/tools.ts", "test/support/cache-setup.ts"],
		// Each end-to-end test runs at least one omp, which takes a core for a few seconds to start, and then mostly waits.
		maxWorkers: Math.min(availableParallelism(), 6),
		maxConcurrency: 2,
		// Each step of a test has its own timeout, so this one must not limit the sum of many slow steps.
		testTimeout: 15 * 60_000,
	},
});
