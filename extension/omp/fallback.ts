// omp suppresses a rejected model of its fallback chain for the whole retry delay, even after an early reset or a new
// credential. The extension API can change the model, but cannot end that cooldown.

import type { ModelRef } from "../../predicate";
import type { Host } from "./host";

/**
 * Ends the cooldowns of `targets`. omp then selects a model by the user's settings, and suppresses it again if
 * rejected.
 */
export function endCooldowns({ ctx }: Host, targets: ModelRef[]): void {
	for (const { provider, model } of targets) ctx.modelRegistry.clearSuppressedSelector?.(`${provider}/${model}`);
}
