// The `waiting` phase: waits for `dueAt`, or for a trigger of an early attempt.

import { handleResumeRequest, startAttemptOrDefer } from "./deferred";
import { detectEarlyRetryTrigger } from "./early-retry";
import { handleUnrelatedFailure } from "./failed-attempt";
import type { EpisodeContext, EpisodeEvent, EpisodeState, Observation, PhaseOf, Transition, Wait } from "./state";
import { createTransition, logEvent, prependEffects } from "./transition";
import { applyUsageReports, pollUsageIfDue } from "./usage-polling";

function handleTick(state: EpisodeState, wait: Wait, observation: Observation, context: EpisodeContext): Transition {
	if (context.now >= wait.dueAt) return startAttemptOrDefer(state, wait, "time", observation, context);
	const trigger = detectEarlyRetryTrigger(wait, observation, context.now);
	if (trigger)
		return prependEffects(
			[logEvent({ code: "wayClear", by: trigger })],
			startAttemptOrDefer(state, wait, trigger, observation, context),
		);
	return pollUsageIfDue(state, wait, { kind: "extension" }, observation, context.now);
}

export function reduceWaiting(
	state: EpisodeState,
	{ wait }: PhaseOf<"waiting">,
	event: EpisodeEvent,
	context: EpisodeContext,
): Transition {
	switch (event.type) {
		case "tick":
			return handleTick(state, wait, event.observation, context);
		case "usagePolled":
			return applyUsageReports(state, wait, { kind: "extension" }, event.results, context);
		case "failed":
		case "ompRetryScheduled":
			return handleUnrelatedFailure(state, wait, event, context);
		case "resumeNow":
			return handleResumeRequest(state, context);
		default:
			return createTransition(state);
	}
}
