// Generates nights until one violates a promise, and shrinks it to a minimal counterexample.

import * as fc from "fast-check";
import { nights } from "./nights";
import { formatTrace, simulateNight } from "./simulate";

/** Returns the phases that were reached, and the count of each log event. */
export async function checkNights(numRuns, seed) {
	const phases = new Set();
	const decisions = {};
	const property = fc.property(nights, async night => {
		const world = await simulateNight(night);
		if (world.violations.length > 0) throw new Error(formatTrace(world));
		for (const phase of world.reachedPhases) phases.add(phase);
		for (const code of world.sessions.flatMap(({ checker }) => checker.codes)) {
			decisions[code] = (decisions[code] ?? 0) + 1;
		}
	});
	await fc.assert(property, { numRuns, seed, plugins: [fc.defaultReporter({ includeErrorInReport: true })] });
	return { phases, decisions };
}
