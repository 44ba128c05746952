import { join } from "node:path";
import { expect } from "vitest";
import { ROOT } from "../support/environment";
import { scenario } from "../support/scenario";
import { USAGE_SAMPLES } from "../support/usage-samples";

scenario("every provider with a usage module in omp has a sample, whose expected windows gate", async testEnv => {
	const script = join(ROOT, "test/support/scope-usage-samples.ts");
	const { code, stdout, stderr } = await testEnv.spawn([process.execPath, script]).done;
	expect(code, stderr).toBe(0);
	const { providerIds, windowIds } = JSON.parse(stdout);

	const samples = Object.entries(USAGE_SAMPLES);
	expect(new Set(samples.map(([, { provider }]) => provider))).toEqual(new Set(providerIds));
	const expected = samples.map(([name, { gating, counting = gating }]) => [name, { gating, counting }]);
	expect(windowIds).toEqual(Object.fromEntries(expected));
});
