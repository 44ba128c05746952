// The `ompWaiting` phase: omp retries by itself. The extension takes over only to start an attempt sooner.

import { SECOND } from "../time";
import { createBusyDeferral, getUserDeferralReason, handleResumeRequest } from "./deferred";
import { detectEarlyRetryTrigger } from "./early-retry";
import { handleFailedAttempt } from "./failed-attempt";
import type { EpisodeContext, EpisodeEvent, EpisodeState, Observation, PhaseOf, Transition } from "./state";
import { createTransition, enterPhase, logEvent } from "./transition";
import { applyUsageReports, pollUsageIfDue } from "./usage-polling";

type OmpWaiting = PhaseOf<"ompWaiting">;

/** A takeover makes omp show "Retry cancelled", so it must save more than this. */
const MIN_TAKEOVER_GAIN_MS = 10 * SECOND;

function handleTick(
	state: EpisodeState,
	{ wait, until }: OmpWaiting,
	observation: Observation,
	context: EpisodeContext,
): Transition {
	const { now } = context;
	const trigger = detectEarlyRetryTrigger(wait, observation, now);
	const isDue = now >= wait.dueAt && Math.abs(until - now) > MIN_TAKEOVER_GAIN_MS;
	if ((trigger || isDue) && !getUserDeferralReason(wait, observation, context)) {
		const effects = trigger ? [logEvent({ code: "wayClear", by: trigger })] : [];
		return enterPhase(state, createBusyDeferral(wait, trigger ?? "time", now), ...effects, { type: "takeOver" });
	}
	return pollUsageIfDue(state, wait, { kind: "omp", until }, observation, now);
}

export function reduceOmpWaiting(
	state: EpisodeState,
	phase: OmpWaiting,
	event: EpisodeEvent,
	context: EpisodeContext,
): Transition {
	switch (event.type) {
		case "tick":
			return handleTick(state, phase, event.observation, context);
		case "usagePolled":
			return applyUsageReports(state, phase.wait, { kind: "omp", until: phase.until }, event.results, context);
		case "runStarted":
			return enterPhase(state, { kind: "attempting", wait: phase.wait, trigger: "time", startedAt: context.now });
		case "failed":
		case "ompRetryScheduled":
			return handleFailedAttempt(state, phase.wait, event, context);
		case "resumeNow":
			return handleResumeRequest(state, context);
		default:
			return createTransition(state);
	}
}
