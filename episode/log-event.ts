// The events in a session's log: a code and its values. presentation/ formats an event when it is read, so that times
// are in the reader's time zone. The codes and keys are stored as they are, so they never change.

import type { Block, Failure } from "../predicate";

/** The part of a `Block` that is shown to the user. */
export interface BlockSummary {
	cause: Block["cause"];
	label: string;
	/** The account's name, if the provider has several. */
	login?: string;
}

/** The stored value for each `Failure["kind"]`. */
export const STORED_ERROR_KINDS = {
	limit: "limit",
	transient: "passing",
	credential: "login",
	billingCap: "spendingCap",
	emptyResponse: "emptyResponse",
	truncation: "truncation",
	other: "other",
} as const satisfies Record<Failure["kind"], string>;

/** The part of a `Failure` that is shown to the user. */
export interface ErrorSummary {
	kind: (typeof STORED_ERROR_KINDS)[Failure["kind"]];
	provider: string;
	status?: number;
	detail?: string;
}

/** Why an attempt that is due cannot start yet. */
export type DeferralReason = "typing" | "editor" | "busy" | "schedule" | "deadline";

/** Why there is no usage report: omp has `none` for this credential, or the request `failed`. */
export type UsageReportError = "none" | "failed";

/** Events of one agent's episode. */
type EpisodeLogEvent =
	| { code: "blocked"; stop: BlockSummary; dueAt: number; basis: Block["basis"]; reportProblem?: UsageReportError }
	| { code: "ompWaits"; stop: BlockSummary; dueAt: number }
	| { code: "resetMoved"; stop: BlockSummary; dueAt: number }
	| { code: "restored"; stop: BlockSummary; dueAt: number }
	| { code: "offered"; stop: BlockSummary; why: "overdue" | "midResume" | "asked"; resetAt: number }
	| { code: "clockSetBack" }
	| { code: "reportUnreadable" }
	| { code: "wayClear"; by: "user" | "report" | "login" | "session" | "model" }
	| { code: "postponed"; by: DeferralReason }
	| { code: "heldUp"; stop: BlockSummary; by: DeferralReason }
	| { code: "trying" }
	| { code: "tryFailed"; error: ErrorSummary; dueAt: number; tries: number }
	| { code: "stillBlocked"; error: ErrorSummary; dueAt: number; messageKept: boolean }
	| { code: "resumed"; stop: BlockSummary; otherModel?: string; isQuiet?: boolean }
	| { code: "cancelled"; by: "command" | "interrupt" | "whileClosed" | "off" }
	| { code: "movedOn"; by: "message" | "clear" | "switch" | "otherOmp" | "agentStopped" }
	| { code: "notWaiting"; error: ErrorSummary; why: "off" | "dismissed" }
	| {
			code: "overLimit";
			stop: BlockSummary;
			resetAt: number;
			setting: "maxWaitHours" | "maxResumes" | "enabled";
			value: number;
	  }
	| { code: "pauseSkipped"; stop: BlockSummary; resetAt: number }
	| { code: "gaveUp"; stop: BlockSummary; error: ErrorSummary; hours: number }
	| { code: "cannotHold" }
	| { code: "credentialNotRenewed"; provider: string }
	/** `waitsUntil` is the deadline for a renewal of the credential. Events with the same value share one notification. */
	| { code: "failed"; error: ErrorSummary; waitsUntil?: number };

/** Events of the session as a whole. */
type SessionLogEvent =
	/** `text` is the start of the run's prompt. */
	| { code: "started"; text?: string }
	| { code: "finished"; text?: string }
	| { code: "asking"; what: "question" | "approval" | "plan" | "redeem" | "dialog"; text?: string; approvalId?: string }
	/** `by` is `command` for `approve`, `deny` and the dashboard, and `omp` for any other end of the dialog. */
	| { code: "answered"; what: "approval" | "plan"; isApproved: boolean; by: "command" | "omp"; text?: string }
	/** `on` is what has produced no output, or `failures` for only failing tool calls. `text` describes the call. */
	| {
			code: "stalled";
			on: "response" | "tool" | "jobs" | "failures";
			minutes: number;
			text?: string;
			inSubagent?: boolean;
	  }
	| { code: "progressed" }
	| { code: "stoppedShort" }
	| { code: "interrupted" }
	/** With `isTimeUnknown`, the entry's time is when omp was last known to run. */
	| { code: "cutOff"; isTimeUnknown?: boolean }
	| { code: "leftStopped" }
	/** `action` is what the supervisor did, or why it did not reopen omp. */
	| { code: "crashed"; exitCode: number; action: "reopened" | "replaced" | "tooOften" | "off" | "notReopenable" }
	| { code: "reopenedUnfinished" }
	| { code: "carriedOn" }
	/** `belowLimit`: no window reads 100%, so `resetAt` is an estimate. */
	| { code: "billed"; stop: BlockSummary; resetAt: number; belowLimit?: boolean }
	| { code: "queued"; count: number }
	| { code: "queueOffered"; count: number }
	/** omp rejected a prompt with the error `text`, or started no run for it. */
	| { code: "promptNotStarted"; text?: string }
	| { code: "queueDropped"; texts: string[] }
	| { code: "switched"; enabled: boolean }
	/** An error in the settings, the install or a notification channel. */
	| { code: "problem"; text: string }
	/** An entry of format version 1, which stored the formatted text. */
	| { code: "worded"; kind: "blocked" | "resumed" | "gaveUp" | "note"; text: string };

export type LogEvent = EpisodeLogEvent | SessionLogEvent;
export type LogEventOf<Code extends LogEvent["code"]> = Extract<LogEvent, { code: Code }>;

export interface LogEntry {
	at: number;
	/** The subagent's id, or undefined for the main agent. */
	subagent?: string;
	decision: LogEvent;
}
