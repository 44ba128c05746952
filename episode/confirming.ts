// The `confirming` phase: the usage reports are being read. An event that cannot wait for them gets a classification
// from the error alone.

import { getRetryAfterTime, isQuotaError, isWaitable } from "../predicate";
import { finishConfirming, startConfirming } from "./classify-run";
import { handleResumeRequest } from "./deferred";
import type { EpisodeContext, EpisodeEvent, EpisodeState, PhaseOf, Transition } from "./state";
import { createTransition, enterPhase, getWait, prependEffects } from "./transition";

type Confirming = PhaseOf<"confirming">;

/** Whether a retry delay has ended, which a slow usage report must not extend. */
function hasRetryAfterElapsed({ failures }: Confirming, now: number): boolean {
	return failures.some(failure => (failure.retryAfterMs ?? 0) > 0 && now >= (getRetryAfterTime(failure) ?? now));
}

/** Classifies the failures without usage reports, and then calls `applyEvent` with the resulting state. */
function classifyWithoutUsage(
	state: EpisodeState,
	phase: Confirming,
	context: EpisodeContext,
	applyEvent: (classified: EpisodeState) => Transition,
): Transition {
	const classified = finishConfirming(state, phase, [], context);
	return prependEffects(classified.effects, applyEvent(classified.state));
}

function enterOmpAttempt(state: EpisodeState, now: number): Transition {
	const wait = getWait(state.phase);
	return wait
		? enterPhase(state, { kind: "attempting", wait, trigger: "time", startedAt: now })
		: createTransition(state);
}

export function reduceConfirming(
	state: EpisodeState,
	phase: Confirming,
	event: EpisodeEvent,
	context: EpisodeContext,
): Transition {
	switch (event.type) {
		case "usageConfirmed":
			return finishConfirming(state, phase, event.results, context);
		case "tick":
			return hasRetryAfterElapsed(phase, context.now)
				? finishConfirming(state, phase, [], context)
				: createTransition(state);
		case "failed": {
			const waitable = event.failures.filter(isWaitable);
			const failures = waitable.some(isQuotaError) ? waitable : phase.failures;
			return startConfirming(state, failures, { kind: "extension" }, context, phase.previous);
		}
		case "ompRetryScheduled":
			return enterPhase(state, { ...phase, retryOwner: { kind: "omp", until: event.until } });
		case "runStarted":
			if (phase.retryOwner.kind === "extension") return createTransition(state);
			return classifyWithoutUsage(state, phase, context, classified => enterOmpAttempt(classified, context.now));
		case "resumeNow":
			return classifyWithoutUsage(state, phase, context, classified => handleResumeRequest(classified, context));
		default:
			return createTransition(state);
	}
}
