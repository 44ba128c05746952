// Commands whose outcome is the provider's response to the next request.

import type { LogEvent } from "../episode/log-event";
import { SECOND } from "../time";
import { type CommandOutcome, RESULT_TIMEOUT_MS } from "./command";
import type { Draft } from "./draft";
import { getSessionWaitView } from "./selectors";
import type { PendingCommand } from "./state";

/** A rate limit error inside a response stream arrives within this time of the success status. */
const STREAM_ERROR_DELAY_MS = 0.5 * SECOND;

export function addPendingCommand(draft: Draft, id: string, type: PendingCommand["type"]): void {
	draft.update({ pendingCommands: [...draft.state.pendingCommands, { id, type, isAccepted: false }] });
	draft.emit({ type: "schedule", delayMs: RESULT_TIMEOUT_MS, event: { type: "commandTimedOut", id } });
}

/** Resolves each pending command for which `getOutcome` returns an outcome. */
export function resolveCommands(
	draft: Draft,
	getOutcome: (command: PendingCommand) => CommandOutcome | undefined,
): void {
	for (const command of draft.state.pendingCommands) {
		const outcome = getOutcome(command);
		if (!outcome) continue;
		draft.update({ pendingCommands: draft.state.pendingCommands.filter(other => other !== command) });
		draft.emit({ type: "resolveCommand", id: command.id, outcome });
	}
}

export function resolveAsSucceeded(draft: Draft): void {
	resolveCommands(draft, ({ type }) => ({ kind: "succeeded", command: type }));
}

export function resolveAsRejected(draft: Draft, event: LogEvent): void {
	resolveCommands(draft, ({ type }) => ({ kind: "rejected", command: type, event }));
}

export function resolveAsTimedOut(draft: Draft, id: string): void {
	const view = getSessionWaitView(draft.state);
	const phase = view ? (view.stage === "busy" ? "busy" : "attempting") : "idle";
	resolveCommands(draft, command =>
		command.id === id ? { kind: "timedOut", command: command.type, phase } : undefined,
	);
}

/** A long response would outlast `RESULT_TIMEOUT_MS`, so a success status that no error follows counts as success. */
export function setResponseAccepted(draft: Draft, isAccepted: boolean): void {
	const { pendingCommands } = draft.state;
	if (pendingCommands.length === 0) return;
	draft.update({ pendingCommands: pendingCommands.map(command => ({ ...command, isAccepted })) });
	if (isAccepted) draft.emit({ type: "schedule", delayMs: STREAM_ERROR_DELAY_MS, event: { type: "responseSettled" } });
}

export function resolveAcceptedCommands(draft: Draft): void {
	resolveCommands(draft, ({ type, isAccepted }) => (isAccepted ? { kind: "succeeded", command: type } : undefined));
}
