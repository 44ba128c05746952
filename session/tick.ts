// The periodic tick: what it does, and when the next one is needed. An idle session needs none.

import type { Phase } from "../episode/state";
import { needsTicks } from "../episode/transition";
import { SECOND } from "../time";
import type { Draft } from "./draft";
import { dispatchToEpisode } from "./episodes";
import type { SessionEvent } from "./events";
import { getPendingNotifications, sendDueNotifications } from "./notifications";
import {
	dropUndeliveredPrompts,
	findNextPrompt,
	hasUndeliveredPrompt,
	sendHeldPrompts,
	sendNextPromptIfDue,
} from "./prompt-queue";
import { hasRunningAgent, listEpisodes } from "./selectors";
import { detectStall } from "./stalls";
import type { SessionState } from "./state";

/** omp is busy for a moment after a command or a failure, so for this long a deferred attempt is checked more often. */
const FAST_TICK_DURATION_MS = 3 * SECOND;
const FAST_TICK_INTERVAL_MS = 30;

function getPhaseTickDelay(phase: Phase, now: number): number {
	if (phase.kind === "waiting") return phase.wait.dueAt - now;
	const isJustDeferred = phase.kind === "deferred" && phase.by === "busy" && now - phase.since < FAST_TICK_DURATION_MS;
	return isJustDeferred ? FAST_TICK_INTERVAL_MS : SECOND;
}

/** Returns the maximum ms until the next tick, or undefined if none is needed. */
export function getTickDelay(state: SessionState, now: number): number | undefined {
	const delays = listEpisodes(state)
		.filter(({ phase }) => needsTicks(phase))
		.map(({ phase }) => getPhaseTickDelay(phase, now));
	if (findNextPrompt(state) || hasUndeliveredPrompt(state) || getPendingNotifications(state).length > 0)
		delays.push(SECOND);
	if (state.planRunDeadline !== undefined) delays.push(SECOND);
	// Stall detection counts ticks.
	if (hasRunningAgent(state)) delays.push(SECOND);
	return delays.length > 0 ? Math.min(...delays) : undefined;
}

export function reduceTick(draft: Draft, { observations, isUserAway }: Extract<SessionEvent, { type: "tick" }>): void {
	if (draft.context.now >= (draft.state.planRunDeadline ?? Infinity)) draft.update({ planRunDeadline: undefined });
	sendHeldPrompts(draft);
	for (const [agent, observation] of observations) dispatchToEpisode(draft, agent, { type: "tick", observation });
	if (observations.get(undefined)?.isRunning === false) {
		dropUndeliveredPrompts(draft);
		sendNextPromptIfDue(draft);
	}
	detectStall(draft);
	sendDueNotifications(draft, isUserAway);
}
