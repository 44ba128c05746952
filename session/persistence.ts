// What has to be saved after a change of state.

import { createSnapshot } from "../episode/snapshot";
import type { WaitSnapshot } from "../episode/state";
import type { PromptChanges, SessionEffect, SessionEvent } from "./events";
import { isSent } from "./prompt-queue";
import { isWaiting } from "./selectors";
import { INITIAL_SESSION, type Prompt, type SessionSnapshot, type SessionState } from "./state";

function listSubagentWaits({ subagents, sessionId }: SessionState): { id: string; wait: WaitSnapshot }[] {
	return [...subagents].flatMap(([id, subagent]) => {
		const { wait } = createSnapshot(subagent.episode);
		return wait && subagent.sessionId === sessionId ? { id, wait } : [];
	});
}

const omitIfEmpty = (ids: string[]): string[] | undefined => (ids.length > 0 ? ids : undefined);

/** A subagent ends with the process, so its wait is saved as the main agent's, which can start it again. */
export function createSessionSnapshot(state: SessionState): SessionSnapshot {
	const { episode, cancellation, pauseOverrides, enabledOverride } = state;
	const { wait, resumes } = createSnapshot(episode);
	const subagentWaits = listSubagentWaits(state);
	const subagentWait = subagentWaits.find(({ wait }) => wait.stage === "waiting") ?? subagentWaits[0];
	const subagentIds = new Set([...state.interruptedSubagentIds, ...subagentWaits.map(({ id }) => id)]);
	return {
		wait: wait ?? subagentWait?.wait ?? null,
		subagentIds: omitIfEmpty([...subagentIds]),
		offeredPromptIds: omitIfEmpty(state.prompts.flatMap(({ id, isOffered }) => (isOffered ? id : []))),
		resumes,
		isCancelled: cancellation !== "none",
		pauseOverrides,
		enabledOverride,
	};
}

export const EMPTY_SESSION_SNAPSHOT: SessionSnapshot = createSessionSnapshot(INITIAL_SESSION);

/** Returns undefined if the prompt queue is unchanged. */
export function diffPrompts(before: readonly Prompt[], after: readonly Prompt[]): PromptChanges | undefined {
	if (before === after) return undefined;
	const beforeById = new Map(before.map(prompt => [prompt.id, prompt]));
	const afterIds = new Set(after.map(({ id }) => id));
	return {
		added: after.filter(({ id }) => !beforeById.has(id)),
		sent: after.filter(prompt => isSent(prompt) && prompt !== beforeById.get(prompt.id)).map(({ id }) => id),
		removed: before.filter(({ id }) => !afterIds.has(id)).map(({ id }) => id),
	};
}

/** Returns the effect that persists the change from `before` to `after`, or undefined if there is nothing to persist. */
export function createSaveEffect(
	before: SessionState,
	after: SessionState,
	event: SessionEvent,
): SessionEffect | undefined {
	// A saved wait is valid only if it follows the main agent's last response, and a subagent's wait can be older.
	const hasNewResponse = event.type === "responseStored" || (event.type === "agent" && event.event.type === "runEnded");
	const mustRepeat = hasNewResponse && after.episode.phase.kind === "idle" && isWaiting(after);
	if (before === after && !mustRepeat) return undefined;

	const savedSnapshot = event.type === "opened" ? event.stored.snapshot : createSessionSnapshot(before);
	const newSnapshot = createSessionSnapshot(after);
	const snapshot = mustRepeat || !Bun.deepEquals(savedSnapshot, newSnapshot) ? newSnapshot : undefined;
	const prompts = diffPrompts(before.prompts, after.prompts);
	const requiredPromptId = prompts?.added.find(prompt => !isSent(prompt))?.id;
	return snapshot || prompts ? { type: "save", snapshot, prompts, requiredPromptId } : undefined;
}
