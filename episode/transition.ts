// Helpers that build transitions and read an episode's state.

import type { Block, Failure } from "../predicate";
import { SECOND } from "../time";
import { type BlockSummary, type ErrorSummary, type LogEvent, STORED_ERROR_KINDS } from "./log-event";
import { isPauseCause } from "./retry-policy";
import type { EpisodeEffect, EpisodeState, Phase, Transition, Wait } from "./state";

export const createTransition = (state: EpisodeState, ...effects: EpisodeEffect[]): Transition => ({ state, effects });

export const enterPhase = (state: EpisodeState, phase: Phase, ...effects: EpisodeEffect[]): Transition =>
	createTransition({ ...state, phase }, ...effects);

export const logEvent = (decision: LogEvent, block?: Block): EpisodeEffect => ({ type: "log", decision, block });

/** Returns `next` with `effects` before its own. */
export const prependEffects = (effects: EpisodeEffect[], next: Transition): Transition =>
	createTransition(next.state, ...effects, ...next.effects);

export const summarizeBlock = ({ cause, label, accountName }: Block): BlockSummary => ({
	cause,
	label,
	login: accountName,
});

export const summarizeFailure = ({ kind, provider, status, detail }: Failure): ErrorSummary => ({
	kind: STORED_ERROR_KINDS[kind],
	provider,
	status,
	detail,
});

/** Returns the block on each model of the fallback chain, sorted by `resetAt`. */
export const getBlocks = ({ block, alternatives }: Wait): Block[] => [block, ...alternatives];

export const compareResetTimes = (a: Block, b: Block): number => a.resetAt - b.resetAt;

/** Whether omp retries with no delay, as it does with another credential or model. */
export const isImmediateRetry = (until: number, now: number): boolean => until - now < SECOND;

/** Whether `phase` is a wait that ends without the user. The other non-idle phases belong to a run that has failed. */
export const isActivePhase = ({ kind }: Phase): boolean =>
	kind !== "idle" && kind !== "offered" && kind !== "awaitingCredential";

/** Whether `phase` reacts to `tick` events. */
export const needsTicks = ({ kind }: Phase): boolean => kind !== "idle" && kind !== "offered";

export function getWait(phase: Phase): Wait | undefined {
	if (phase.kind === "idle") return undefined;
	return phase.kind === "confirming" ? phase.previous : phase.wait;
}

/** Ends the episode with the work unfinished. */
export function abortEpisode(state: EpisodeState, ...effects: EpisodeEffect[]): Transition {
	return enterPhase(state, { kind: "idle" }, ...effects, { type: "release" });
}

/** Ends the episode on a failure that is not retried. */
export const failEpisode = (state: EpisodeState, failure: Failure): Transition =>
	abortEpisode(state, logEvent({ code: "failed", error: summarizeFailure(failure) }));

export const isPause = ({ cause }: Block): boolean => isPauseCause(cause);

/** A pause for the budget is never skipped, and is lifted for one run at a time. See session/budget.ts. */
export const isBudgetPause = ({ cause }: Block): boolean => cause === "reserve" || cause === "deadline";

/** Returns the effect that lets the work go on past `block` until its window resets, if `block` is a pause. */
export function overridePause(block: Block): EpisodeEffect[] {
	return isPause(block) && !isBudgetPause(block)
		? [{ type: "overridePause", window: block.window ?? "", until: block.resetAt }]
		: [];
}
