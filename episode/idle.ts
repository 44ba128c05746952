// The `idle` phase. A retryable failure, a dead credential or a pause starts an episode.

import {
	type Block,
	type Failure,
	isIncompleteResponse,
	isQuotaError,
	isWaitable,
	needsExhaustedWindow,
} from "../predicate";
import { shouldWait, startConfirming } from "./classify-run";
import { startCredentialWait } from "./credential";
import { retryIncompleteResponse } from "./incomplete-response";
import type { FailureEvent } from "./next-attempt";
import { findExceededSetting, startWait } from "./schedule";
import type { EpisodeContext, EpisodeEvent, EpisodeState, Transition } from "./state";
import {
	abortEpisode,
	createTransition,
	failEpisode,
	getWait,
	isBudgetPause,
	isImmediateRetry,
	logEvent,
	overridePause,
	summarizeBlock,
	summarizeFailure,
} from "./transition";

function handleFirstFailure(state: EpisodeState, event: FailureEvent, context: EpisodeContext): Transition {
	const { failures } = event;
	const last = failures.at(-1);
	if (!last) return createTransition(state);
	const error = summarizeFailure(last);
	const canWait = failures.some(failure => shouldWait(failure, context));
	if (context.isCancelled) return abortEpisode(state, logEvent({ code: "notWaiting", error, why: "dismissed" }));
	if (!canWait && last.kind === "credential") return startCredentialWait(state, last, event, context);
	if (!canWait && !isIncompleteResponse(last)) return failEpisode(state, last);
	if (!context.settings.enabled) {
		return needsExhaustedWindow(last)
			? failEpisode(state, last)
			: abortEpisode(state, logEvent({ code: "notWaiting", error, why: "off" }));
	}
	// After empty responses from a fallback model, a wait for an earlier model's reset costs less than more of them.
	if (!canWait || last.kind === "truncation") return retryIncompleteResponse(state, last, context);
	return startConfirming(state, failures, { kind: "extension" }, context);
}

function handleOmpRetry(state: EpisodeState, failures: Failure[], until: number, context: EpisodeContext): Transition {
	const last = failures.at(-1);
	if (!last) return createTransition(state);
	// After a cancel, a subagent's failure can reach its parent, whose own request omp would then hold.
	if (context.isCancelled)
		return createTransition(state, logEvent({ code: "notWaiting", error: summarizeFailure(last), why: "dismissed" }), {
			type: "abort",
		});
	// omp's own retries during an outage do not start an episode.
	const isWait = isQuotaError(last) && !isImmediateRetry(until, context.now);
	if (!isWait || !context.settings.enabled) return createTransition(state);
	return startConfirming(state, failures.filter(isWaitable), { kind: "omp", until }, context);
}

export function handlePause(state: EpisodeState, block: Block, context: EpisodeContext): Transition {
	const { enabled, isPauseEnforced } = context.settings;
	const { attemptedModel } = getWait(state.phase) ?? {};
	const startPause = () =>
		startWait(state, { blocks: [block], retryOwner: { kind: "extension" }, attemptedModel }, context);
	// The deadline is the user's explicit command, so no setting disables it.
	if (block.cause === "deadline") return startPause();
	if (!enabled && !isPauseEnforced) return createTransition(state);
	// Skipping a pause costs only quota. Skipping one for paid usage would cost money, so that run is aborted.
	const isPaid = block.cause === "paid";
	if (context.isCancelled && !isBudgetPause(block))
		return isPaid ? createTransition(state, { type: "abort" }) : createTransition(state);
	const summary = { stop: summarizeBlock(block), resetAt: block.resetAt };
	const exceeded = enabled
		? findExceededSetting(state, { block }, context)
		: ({ code: "overLimit", ...summary, setting: "enabled", value: 0 } as const);
	if (!exceeded) return startPause();
	// omp reports our abort as it does Esc, which the cancellation keeps from being taken for the user's.
	if (isPaid || isPauseEnforced || isBudgetPause(block))
		return abortEpisode(state, { type: "cancelWaits" }, logEvent(exceeded, block), { type: "abort" });
	const skipped = logEvent({ code: "pauseSkipped", ...summary });
	return createTransition(state, ...overridePause(block), skipped);
}

export function reduceIdle(state: EpisodeState, event: EpisodeEvent, context: EpisodeContext): Transition {
	switch (event.type) {
		case "failed":
			return handleFirstFailure(state, event, context);
		case "ompRetryScheduled":
			return handleOmpRetry(state, event.failures, event.until, context);
		case "pause":
			return handlePause(state, event.block, context);
		default:
			return createTransition(state);
	}
}
