// Values that are derived from a session's state, for the reducer, the countdown and the record.

import { getEventTraits } from "../episode/event-traits";
import type { LogEntry } from "../episode/log-event";
import type { EpisodeState, Phase } from "../episode/state";
import { isActivePhase } from "../episode/transition";
import { getWaitView, type WaitView } from "../episode/view";
import type { Settings } from "../settings";
import { HOUR } from "../time";
import type { AgentId, SessionState } from "./state";

/** `keepAwake` lets the machine sleep while the next attempt is further off than this. */
export const MAX_KEEP_AWAKE_MS = 8 * HOUR;

export function applyOverrides(settings: Settings, { enabledOverride, isDisabledByFlag }: SessionState): Settings {
	const enabled = !isDisabledByFlag && (enabledOverride ?? settings.enabled);
	const isDisabledByUser = isDisabledByFlag || enabledOverride === false;
	return { ...settings, enabled, isPauseEnforced: settings.isPauseEnforced && !isDisabledByUser };
}

export function getEpisode(state: SessionState, agent: AgentId): EpisodeState | undefined {
	return agent === undefined ? state.episode : state.subagents.get(agent)?.episode;
}

export function hasEpisode(state: SessionState, agent: AgentId): boolean {
	return (getEpisode(state, agent)?.phase.kind ?? "idle") !== "idle";
}

/** Returns the phase of each agent that has an episode, even one that is only offered. The main agent is first. */
export function listEpisodes({ episode, subagents }: SessionState): { agent: AgentId; phase: Phase }[] {
	const episodes: { agent: AgentId; phase: Phase }[] = [];
	if (episode.phase.kind !== "idle") episodes.push({ agent: undefined, phase: episode.phase });
	for (const [agent, subagent] of subagents) {
		if (subagent.episode.phase.kind !== "idle") episodes.push({ agent, phase: subagent.episode.phase });
	}
	return episodes;
}

/** Returns the phases of the episodes that continue without the user. */
export function listActivePhases(state: SessionState): Phase[] {
	return listEpisodes(state)
		.map(({ phase }) => phase)
		.filter(isActivePhase);
}

export const isWaiting = (state: SessionState): boolean => listActivePhases(state).length > 0;

export const hasRunningSubagent = ({ subagents }: SessionState): boolean =>
	subagents.size > 0 && subagents.values().some(({ isRunning }) => isRunning);

export const hasRunningAgent = (state: SessionState): boolean =>
	state.run.status !== "idle" || hasRunningSubagent(state);

export function getActivity(state: SessionState): "asking" | "waiting" | "working" | "idle" {
	if (state.dialogs.length > 0) return "asking";
	if (isWaiting(state)) return "waiting";
	// Between two queued prompts there is no run, but the session has not finished.
	const isWorkFinished = state.precedingWork.kind === "finished";
	const hasDuePrompt = state.prompts.some(
		({ sentAt, isOffered }) => (isWorkFinished && !isOffered) || sentAt !== undefined,
	);
	return state.run.status !== "idle" || hasDuePrompt ? "working" : "idle";
}

/** Returns the last run's outcome, unless the session has gone on to other work. */
export function getRunOutcome(state: SessionState): LogEntry | undefined {
	const { lastOutcome } = state;
	if (!lastOutcome) return undefined;
	// A subagent's wait does not hide that its parent has failed.
	const hasFailed = getEventTraits(lastOutcome.decision).outcome === "failed";
	return getActivity(state) === "idle" || (hasFailed && !hasEpisode(state, undefined)) ? lastOutcome : undefined;
}

/** Returns the outcome that `status` shows: the oldest open dialog, or else the last run's outcome. */
export const getOutcome = (state: SessionState): LogEntry | undefined =>
	state.dialogs[0]?.entry ?? getRunOutcome(state);

/** Returns the one wait that stands for the session in the countdown and the record. */
export function getSessionWaitView(state: SessionState): WaitView | undefined {
	const episodes = listEpisodes(state);
	const shown = episodes.find(({ phase }) => phase.kind !== "attempting") ?? episodes[0];
	const view = shown && getWaitView(shown.phase);
	if (!view || shown.agent === undefined) return view;
	return { ...view, subagents: episodes.filter(({ agent }) => agent !== undefined).length };
}

/** Returns the texts of the prompts that omp has not been given yet. */
export function listQueuedTexts({ prompts }: SessionState): string[] {
	return prompts.flatMap(({ text, sentAt }) => (sentAt === undefined ? text : []));
}

export const hasOfferedPrompt = ({ prompts }: SessionState): boolean => prompts.some(({ isOffered }) => isOffered);

/** Whether there is a wait or a queued prompt, which a cancel would end. */
export const hasPendingWork = (state: SessionState): boolean =>
	listEpisodes(state).length > 0 || listQueuedTexts(state).length > 0;

export function shouldKeepAwake(state: SessionState, now: number): boolean {
	return listActivePhases(state)
		.map(getWaitView)
		.some(view => view?.stage !== "deadline" && (view?.dueAt ?? now) - now <= MAX_KEEP_AWAKE_MS);
}

/** Whether there are queued prompts, and none of them runs until the user resumes the session. */
export const isWholeQueueOffered = (state: SessionState): boolean =>
	hasOfferedPrompt(state) && state.prompts.every(({ isOffered, sentAt }) => isOffered || sentAt !== undefined);
