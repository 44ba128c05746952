// The types of an episode, which lasts from a failure until the work resumes or stops. docs/architecture.md has the
// state diagram.

import type { Block, Failure, ModelRef, ProviderQuota } from "../predicate";
import type { Settings } from "../settings";
import type { DeferralReason, LogEvent, LogEventOf, UsageReportError } from "./log-event";

/** Whether, and when next, the usage reports are polled for an early reset. */
export type UsagePoll = { kind: "off" } | { kind: "readable" | "unreadable"; nextAt: number };

export interface Wait {
	block: Block;
	/** The blocks on the other models of omp's fallback chain, sorted by `resetAt`. */
	alternatives: Block[];
	/** When the next attempt is due. */
	dueAt: number;
	/** Counted from the time when the block should have ended. */
	failedAttempts: number;
	retryElapsedMs: number;
	/** The number of runs in this episode that ended on empty responses. */
	emptyResponseCount?: number;
	/** The limit returned soon after a resume, so this wait continues that episode. */
	isRecurrence?: boolean;
	/** The user was not notified of this wait, and so is not notified of its end. */
	isQuiet?: boolean;
	/** For a `credential` block: the provider's credentials at the time of the failure. */
	rejectedFingerprints?: string[];
	/** For how long every attempt has gone to a later model of the chain, if the last one did. See fallback.ts. */
	fallbackElapsedMs?: number;
	lastFailedAt: number;
	/** The next attempt's deferral timed out, so that interval is not added to `retryElapsedMs`. */
	hasDeferralTimedOut?: true;
	usagePoll: UsagePoll;
	/** Another session's successful request triggers an attempt only if it began after this time. */
	ignorePeersUntil: number;
	/** The credentials at the first tick after the last failure. Any other one triggers an attempt. */
	knownCredentialIds?: number[];
	/** The model that was selected at the last attempt. */
	attemptedModel?: ModelRef;
	/** The wait was restored, and may have been a subagent's. */
	hasSubagents?: boolean;
}

/** Why an attempt is due. */
export type AttemptTrigger = "time" | LogEventOf<"wayClear">["by"];

/** Who sends the next request: the extension, or omp when its own retry delay ends. */
export type RetryOwner = { kind: "extension" } | { kind: "omp"; until: number };

export type Phase =
	| { kind: "idle" }
	/** The usage reports are being read. `previous` is the wait whose attempt has just failed. */
	| { kind: "confirming"; failures: Failure[]; retryOwner: RetryOwner; previous?: Wait }
	| { kind: "waiting"; wait: Wait }
	| { kind: "ompWaiting"; wait: Wait; until: number }
	/** An attempt is due, and cannot start yet. */
	| { kind: "deferred"; wait: Wait; trigger: AttemptTrigger; by: DeferralReason; since: number }
	/** The same, for so long that the user has been notified. */
	| { kind: "deferralTimedOut"; wait: Wait; trigger: AttemptTrigger; by: DeferralReason }
	| { kind: "attempting"; wait: Wait; trigger: AttemptTrigger; startedAt: number }
	/** The wait was restored, and continues only at the user's request. */
	| { kind: "offered"; wait: Wait }
	/** The run failed on a credential that no longer works. Only a changed credential, or the user, starts an attempt. */
	| { kind: "awaitingCredential"; wait: Wait };

export type PhaseOf<Kind extends Phase["kind"]> = Extract<Phase, { kind: Kind }>;

export interface EpisodeState {
	phase: Phase;
	/** The number of successful resumes since the user's last message. */
	resumes: number;
	/** The number of consecutive responses that were truncated at the output limit. */
	truncationCount?: number;
	/** The latest resume after a limit, since the user's last message. */
	lastLimitResume?: { provider: string; at: number };
}

/** The part of a `Wait` that is persisted. */
export interface WaitSnapshot
	extends Pick<
		Wait,
		| "block"
		| "alternatives"
		| "dueAt"
		| "failedAttempts"
		| "retryElapsedMs"
		| "emptyResponseCount"
		| "isRecurrence"
		| "isQuiet"
		| "rejectedFingerprints"
	> {
	/** `trying`: a resume has been sent, and its result is unknown. */
	stage: "waiting" | "trying" | "offered";
}

export interface EpisodeSnapshot extends Omit<EpisodeState, "phase"> {
	wait: WaitSnapshot | null;
}

/** The latest request that succeeded for a model and credential, in any session. */
export interface SuccessfulRequest extends ModelRef {
	credentialId?: number;
	requestedAt: number;
	/** The usage windows that count the request, if known. */
	windowIds?: string[];
}

/** The state of one agent and its environment at a tick. */
export interface Observation {
	/** A new request would interfere with something that omp is doing. */
	isBusy: boolean;
	/** A run is active, or held at the request gate. */
	isRunning: boolean;
	/** The deadline of `up --until` applies to the agent. */
	isPastDeadline?: boolean;
	isLoggedOut?: boolean;
	isInEditor?: boolean;
	lastKeyAt?: number;
	/** When the user last submitted anything. */
	submittedAt?: number;
	/** When each of the user's `/schedule` prompts is due. */
	scheduledAt?: number[];
	model?: ModelRef;
	/** The credentials of each blocked provider. `fingerprint` changes when one is renewed. */
	credentials?: { provider: string; credentialId: number; isAvailable: boolean; fingerprint?: string }[];
	successfulRequests?: SuccessfulRequest[];
}

export interface UsageResult extends ProviderQuota {
	problem?: UsageReportError;
	/** When the sessions next poll the usage report. */
	nextAt: number;
}

/** Whether a saved wait continues only if it is not yet due, continues even if overdue, or is only offered. */
export type RestoreMode = "ifNotDue" | "evenIfOverdue" | "offerOnly";

export type EpisodeEvent =
	/** `hasSubagents`: subagents were waiting when the snapshot was saved. */
	| { type: "opened"; snapshot: EpisodeSnapshot; restoreMode: RestoreMode; hasSubagents?: boolean }
	/**
	 * A run ended on an error. With a fallback chain, `failures` has one entry for each model, in order. `isSingleRun`:
	 * the agent ends with this run, as a subagent or `omp -p` does.
	 */
	| { type: "failed"; failures: Failure[]; byUser: boolean; isSingleRun?: boolean }
	/** omp retries by itself at `until`. */
	| { type: "ompRetryScheduled"; failures: Failure[]; until: number }
	/** `results` has one entry for each failure. */
	| { type: "usageConfirmed"; results: UsageResult[] }
	| { type: "usagePolled"; results: (UsageResult & ModelRef)[] }
	| { type: "tick"; observation: Observation }
	/** The wall clock was set back, so every timestamp in the state is `byMs` too late. */
	| { type: "clockRolledBack"; byMs: number }
	| { type: "pause"; block: Block }
	| { type: "runStarted" }
	/** The provider returned a response with output. */
	| { type: "requestSucceeded"; target: ModelRef; byUser: boolean; isTruncated?: boolean }
	| { type: "userMessage" }
	| { type: "resumeNow" }
	| { type: "cancel"; by: LogEventOf<"cancelled">["by"] }
	/** Esc, Ctrl-C or an abort. */
	| { type: "interrupted" }
	| { type: "abandoned"; by: LogEventOf<"movedOn">["by"] }
	/** The agent ends with its run, and that run could not be kept open. */
	| { type: "cannotHold" };

/** The user's answer to one tool approval or plan review. */
export interface ApprovalAnswer {
	approvalId: string;
	isApproved: boolean;
	/** Shown to the model with a denial. */
	reason?: string;
}

/** The effects that an agent's adapter executes. */
export type AgentCommand =
	/**
	 * Starts an attempt, and ends omp's cooldown on the models of `attemptedBlocks`. `lostSubagentIds` are the
	 * subagents that ended with an earlier process, and returned no result.
	 */
	| { type: "resume"; attemptedBlocks: Block[]; lostSubagentIds?: string[] }
	/** Ends omp's own retry delay, so that an attempt can start sooner. */
	| { type: "takeOver" }
	| { type: "answerApproval"; commandId: string; answer: ApprovalAnswer }
	/** Lets a held run end on its error. */
	| { type: "release" }
	/** Aborts an attempt, or a run that omp holds. */
	| { type: "abort" };

export type EpisodeEffect =
	| AgentCommand
	/** All sessions behind the same `block` share one notification. */
	| { type: "log"; decision: LogEvent; block?: Block }
	| { type: "confirm"; failures: Failure[] }
	| { type: "pollUsage"; targets: ModelRef[]; notBefore: number }
	/** No agent of the session is to pause for the usage window `window` before `until`. */
	| { type: "overridePause"; window: string; until: number }
	/** No failure in the session is to start a wait until the user sends a message. */
	| { type: "cancelWaits" };

export interface EpisodeContext {
	now: number;
	settings: Settings;
	/** Set for a headless run with no successful request yet, which may be misconfigured and has no work to lose. */
	failsOnOutage: boolean;
	/** The work was stopped on purpose, by a cancel or to avoid a bill, so no failure starts a wait. */
	isCancelled: boolean;
}

export interface Transition {
	state: EpisodeState;
	effects: EpisodeEffect[];
}

export const INITIAL_EPISODE: EpisodeState = {
	phase: { kind: "idle" },
	resumes: 0,
};
