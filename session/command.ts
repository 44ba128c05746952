// Commands to a session, from `/auto-resume`, the companion command or the dashboard, and their results.

import type { BlockSummary, LogEvent } from "../episode/log-event";
import type { ApprovalAnswer } from "../episode/state";
import { SECOND } from "../time";
import type { Dialog, OpenDialog } from "./dialog";

/** How long a command waits for the provider's response before it returns a result without one. */
export const RESULT_TIMEOUT_MS = 10 * SECOND;

export type SessionCommand =
	/** With `awaitsResponse`, the outcome is the provider's response to the attempt. */
	| { type: "resume"; awaitsResponse: boolean }
	| { type: "cancel" }
	| { type: "answerApproval"; answer: ApprovalAnswer }
	| { type: "setEnabled"; enabled: boolean }
	/** `queue` runs `text` after the current work, and `send` at once. The command's id becomes the prompt's. */
	| { type: "send" | "queue"; text: string; isOmpIdle: boolean; isGoal?: boolean };

export type CommandOutcome =
	| { kind: "done" }
	| { kind: "nothingPending" }
	| { kind: "attemptStarted" }
	| { kind: "succeeded"; command: "resume" | "send" }
	/** `event` is what the session logged for the failed request. */
	| { kind: "rejected"; command: "resume" | "send"; event: LogEvent }
	| { kind: "timedOut"; command: "resume" | "send"; phase: "idle" | "busy" | "attempting" }
	/** With `mustStopRun`, omp may still be running or retrying the work, and the caller has to stop that. */
	| { kind: "cancelled"; droppedTexts: string[]; mustStopRun: boolean }
	/** `stoppedWork` continues only when the user resumes it. */
	| { kind: "queued"; behind: "run" | "wait" | "stoppedWork" }
	/** `liftsPauseUntil` is the reset of the window whose pause the message has lifted. */
	| { kind: "steered"; isWaiting: boolean; liftsPauseUntil?: number }
	/** The message waits until the dialog `behind` has been answered. */
	| { kind: "held"; behind: Dialog["what"] }
	| { kind: "questionAnswered" }
	| { kind: "answered"; isApproved: boolean }
	/** No open approval has the id. */
	| { kind: "approvalClosed" }
	| { kind: "notAnswerable" }
	/** The message has lifted the budget's pause `stop`, for the main agent's current run. */
	| { kind: "exempted"; stop: BlockSummary }
	| { kind: "duplicate" }
	| { kind: "notSaved" }
	| { kind: "notDelivered"; error: string };

/** A `CommandOutcome` as it is sent over the control socket and to the dashboard. */
export interface CommandResult {
	/** Whether the command had the requested effect. */
	ok: boolean;
	text: string;
	/** The event that `text` describes, so that a client can format it in its own time zone. */
	decision?: LogEvent;
	/** The message is in the conversation or the prompt queue, even if the provider rejected the request. */
	kept?: boolean;
	/** The command was delivered but no result came back, so it may have been executed. */
	unanswered?: boolean;
	/** The findings of a `preflight` command. */
	risks?: string[];
	/** The result of `listDialogs`. */
	dialogs?: OpenDialog[];
}
