// Runs an agent's episode reducer, and applies the effects that concern the whole session.

import { reduceEpisode } from "../episode/reducer";
import type { EpisodeEffect, EpisodeEvent, EpisodeState, Phase } from "../episode/state";
import type { Draft } from "./draft";
import { addLogEntry } from "./log";
import { resolveAsRejected } from "./pending-commands";
import { dropPrompts } from "./prompt-queue";
import { applyOverrides, getEpisode } from "./selectors";
import type { AgentId, Subagent } from "./state";

/** Events that end a request or an attempt without success. */
const FAILURE_EVENTS: EpisodeEvent["type"][] = [
	"failed",
	"ompRetryScheduled",
	"usageConfirmed",
	"interrupted",
	"cancel",
	"cannotHold",
];

export function updateSubagent(draft: Draft, agent: string, changes: Partial<Subagent>): void {
	const { subagents } = draft.state;
	const subagent = subagents.get(agent);
	if (subagent) draft.update({ subagents: new Map(subagents).set(agent, { ...subagent, ...changes }) });
}

/** Keeps failures from starting a wait. It never weakens a cancellation of `runs`. */
export function cancelWaits(draft: Draft): void {
	if (draft.state.cancellation === "none") draft.update({ cancellation: "waits" });
}

function applyEffect(draft: Draft, agent: AgentId, effect: EpisodeEffect): void {
	switch (effect.type) {
		case "log":
			addLogEntry(draft, effect.decision, agent, effect.block);
			break;
		case "confirm":
		case "pollUsage":
			draft.emit({ type: "readUsage", agent, request: effect });
			break;
		case "overridePause":
			draft.update({ pauseOverrides: { ...draft.state.pauseOverrides, [effect.window]: effect.until } });
			break;
		case "cancelWaits":
			cancelWaits(draft);
			break;
		case "resume": {
			// `omp --restore` starts some of them again.
			const { interruptedSubagentIds, subagents } = draft.state;
			const lostSubagentIds = agent === undefined ? interruptedSubagentIds.filter(id => !subagents.has(id)) : [];
			draft.commandAgent(agent, { ...effect, lostSubagentIds });
			break;
		}
		default:
			// The main agent's work has stopped, so the queued prompts have nothing left to follow.
			if (effect.type === "release" && agent === undefined) dropPrompts(draft);
			draft.commandAgent(agent, effect);
			break;
	}
}

/** A tick ends an attempt that omp did not start, and a confirmation whose usage report is late. */
function isFailureEvent({ type }: EpisodeEvent, { kind }: Phase): boolean {
	return FAILURE_EVENTS.includes(type) || (type === "tick" && (kind === "attempting" || kind === "confirming"));
}

function setEpisode(draft: Draft, agent: AgentId, episode: EpisodeState): void {
	if (agent !== undefined) updateSubagent(draft, agent, { episode });
	else draft.update(episode.phase.kind === "idle" ? { episode, interruptedSubagentIds: [] } : { episode });
}

export function dispatchToEpisode(draft: Draft, agent: AgentId, event: EpisodeEvent): void {
	const { state, context } = draft;
	const episode = getEpisode(state, agent);
	if (!episode) return;
	const { state: nextEpisode, effects } = reduceEpisode(episode, event, {
		now: context.now,
		settings: applyOverrides(context.settings, state),
		failsOnOutage: context.isHeadless && !state.hasSucceeded,
		isCancelled: state.cancellation !== "none",
	});
	if (nextEpisode !== episode) setEpisode(draft, agent, nextEpisode);
	for (const effect of effects) applyEffect(draft, agent, effect);
	const logged = effects.find(effect => effect.type === "log");
	if (logged && isFailureEvent(event, episode.phase)) resolveAsRejected(draft, logged.decision);
}

export function dispatchToAllEpisodes(draft: Draft, event: EpisodeEvent): void {
	for (const agent of [undefined, ...draft.state.subagents.keys()]) dispatchToEpisode(draft, agent, event);
}
