// Formats log events and waits for omp's interface, notifications, the command and the dashboard.

import type { BlockSummary, DeferralReason, ErrorSummary, LogEntry, LogEvent, LogEventOf } from "../episode/log-event";
import { isPauseCause, PAUSE_SETTINGS, RETRY_POLICIES } from "../episode/retry-policy";
import type { WaitView } from "../episode/view";
import { isCountingDown } from "../episode/view";
import type { CommandResult } from "../session/command";
import { formatCountdown, formatTime, MINUTE } from "../time";
import { formatExitCode } from "./exit-code";

const BLOCK_NOUNS: Record<BlockSummary["cause"], string> = {
	limit: "limit",
	outage: "outage",
	pause: "pause",
	paid: "pause",
	reserve: "pause",
	deadline: "pause",
	credential: "credential failure",
	emptyResponse: "empty responses",
	truncation: "output limit",
};

const DEFERRAL_TEXTS: Record<DeferralReason, string> = {
	typing: "while you type",
	editor: "while your editor is open",
	busy: "while omp is busy or has a dialog open",
	schedule: "for your scheduled prompt",
	deadline: "by up --until, until the next up",
};

const EARLY_RETRY_TEXTS: Record<LogEventOf<"wayClear">["by"], string> = {
	user: "Resuming now, as asked.",
	report: "The usage report shows quota again.",
	login: "A credential has been added or renewed.",
	session: "Another session's request has succeeded.",
	model: "The model has been changed.",
};

const TERMINATION_TEXTS: Record<LogEventOf<"cancelled" | "movedOn">["by"], string> = {
	command: "you cancelled it",
	interrupt: "the turn was interrupted",
	whileClosed: "it was cancelled while omp was closed",
	off: "auto-resume is off",
	message: "the provider accepted your own message",
	clear: "the conversation was cleared",
	switch: "you moved to another session or branch",
	otherOmp: "another omp has continued this session",
	agentStopped: "the run was stopped",
};

const DIALOG_TEXTS: Record<LogEventOf<"asking">["what"], string> = {
	question: "The agent has a question",
	approval: "A tool call needs your approval",
	plan: "A plan needs your review",
	redeem: "omp asks whether to redeem a saved reset",
	dialog: "A dialog needs your input",
};

function formatAnswer({ what, isApproved, by }: LogEventOf<"answered">): string {
	const subject = what === "plan" ? "plan" : "tool call";
	if (by === "command") return `You ${isApproved ? "approved" : "denied"} a ${subject}`;
	return `A ${subject} was ${isApproved ? "approved" : "not approved"} in omp`;
}

const LOGIN_ADVICE = "Log in again with /login, then send a message.";

const pluralize = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;
const withText = (prefix: string, text: string | undefined): string => (text ? `${prefix}: ${text}` : `${prefix}.`);

/** Returns the setting behind a pause and the account's name, in parentheses, or an empty string if it has neither. */
function formatBlockDetails({ cause, login }: BlockSummary): string {
	const details = [isPauseCause(cause) && PAUSE_SETTINGS[cause], login].filter(Boolean);
	return details.length > 0 ? ` (${details.join(", ")})` : "";
}

/** As in "Claude 5 Hour limit" or "Claude 7 Day pause (weeklyReservePercent)". */
export function formatBlockName(stop: BlockSummary | null): string {
	if (!stop) return "Usage limit";
	return `${stop.label} ${BLOCK_NOUNS[stop.cause]}${formatBlockDetails(stop)}`;
}

function formatError({ kind, provider, status, detail }: ErrorSummary): string {
	if (kind === "limit") return `${provider} still rejects requests`;
	if (kind === "emptyResponse") return `${provider} returned only empty responses`;
	return status
		? `${provider} returned HTTP ${status}`
		: `The request to ${provider} failed${detail ? ` (${detail})` : ""}`;
}

function formatFailed({ error, waitsUntil }: LogEventOf<"failed">, now: number): string {
	const { kind, provider, status, detail } = error;
	const providerText = detail && status ? ` Error: ${detail}` : "";
	switch (kind) {
		case "login":
			return waitsUntil === undefined
				? `The ${provider} credential is no longer valid. ${LOGIN_ADVICE}`
				: `The ${provider} credential is no longer valid. Log in again with /login by ${formatTime(waitsUntil, now)}, in any omp, and the work resumes.`;
		case "emptyResponse":
			return `${provider} keeps returning empty responses. Send a message to retry, or switch the model.`;
		case "truncation":
			return "The response is still cut off at the output limit. Ask for the work in smaller parts.";
		case "spendingCap":
			return `${provider} is out of credit or at a spending cap. Add credit, then send a message.${providerText}`;
		case "limit":
			return `Not waiting: the usage report shows quota left, and the error states no reset.${providerText || " Read the error in the session."}`;
		case "passing":
			return `${formatError(error)}, and this run does not wait for outages. Send a message to retry.`;
		case "other":
			return `${formatError(error)}, which is not retryable.${providerText || " Read the error in the session."}`;
	}
}

/** Returns the text for a wait after an empty or truncated response, or undefined for any other cause. */
function formatIncompleteResponse(
	{ stop, dueAt }: { stop: BlockSummary; dueAt: number },
	now: number,
): string | undefined {
	if (stop.cause === "truncation") return "The response was cut off at the output limit. Continuing it.";
	if (stop.cause !== "emptyResponse") return undefined;
	return `${stop.label} returned only empty responses. Retrying at ${formatTime(dueAt, now)}.`;
}

function formatBlocked({ stop, dueAt, basis, reportProblem }: LogEventOf<"blocked">, now: number): string {
	const [name, time] = [formatBlockName(stop), formatTime(dueAt, now)];
	if (stop.cause === "outage") return `${name}. Retrying ${basis === "nothing" ? "until it is over" : `at ${time}`}.`;
	if (stop.cause === "paid") return `${name}: further requests would be billed. Resuming at ${time}.`;
	if (stop.cause === "deadline") return `${name}. The next "omp-auto-resume up" continues the work.`;
	if (isPauseCause(stop.cause)) return `${stop.label} pause reached${formatBlockDetails(stop)}. Resuming at ${time}.`;
	const report = reportProblem === "none" ? "there is no usage report" : "the usage report is unreadable";
	if (basis === "nothing")
		return `${name} reached. No reset is stated and ${report}. Retrying every ${RETRY_POLICIES.limitWithoutReset.backoff.initialIntervalMs / MINUTE} minutes.`;
	const caveat = basis === "refusal" && reportProblem !== "none" ? " The usage report did not confirm it." : "";
	return `${name} reached. Resuming ${basis === "latest" ? "by" : "at"} ${time}.${caveat}`;
}

/** `dueAt` is before `now` if the resume was postponed, or if the event is read later from the log. */
function formatDueTime(dueAt: number, now: number): string {
	return `${dueAt > now ? "is" : "was"} due to end at ${formatTime(dueAt, now)}`;
}

function formatOffered({ stop, why, resetAt }: LogEventOf<"offered">, now: number): string {
	const name = formatBlockName(stop);
	if (why === "midResume") return `omp closed while resuming after the ${name}.`;
	if (why === "asked") return `This session stopped at the ${name}.`;
	return `The wait for the ${name} ended at ${formatTime(resetAt, now)}, while this session was closed.`;
}

function formatOverLimit({ stop, resetAt, setting, value }: LogEventOf<"overLimit">, now: number): string {
	const why = {
		maxWaitHours: `that is beyond maxWaitHours (${value})`,
		maxResumes: `maxResumes (${value}) is used up since your last message`,
		enabled: "the repository turns auto-resume off",
	}[setting];
	return `${formatBlockName(stop)} until ${formatTime(resetAt, now)}. Not waiting: ${why}. Send a message after that.`;
}

function formatStalled({ on, minutes, text, inSubagent }: LogEventOf<"stalled">): string {
	const head = `${inSubagent ? "A subagent has stalled" : "Stalled"}: for ${pluralize(minutes, "minute")},`;
	if (on === "failures") return withText(`${head} every tool call has failed`, text);
	if (on === "tool") return withText(`${head} a tool call has produced no output`, text);
	return `${head} ${on === "jobs" ? "a background job" : "the model"} has produced no output.`;
}

export function formatEvent(decision: LogEvent, now: number): string {
	const time = (at: number) => formatTime(at, now);
	switch (decision.code) {
		case "blocked":
			return formatIncompleteResponse(decision, now) ?? formatBlocked(decision, now);
		case "ompWaits":
			return `${formatBlockName(decision.stop)} reached. omp is waiting for it. Resuming at ${time(decision.dueAt)}.`;
		case "resetMoved":
		case "restored":
			if (decision.stop.cause === "deadline") return `Reopened at the ${formatBlockName(decision.stop)}.`;
			return (
				formatIncompleteResponse(decision, now) ??
				`The wait for the ${formatBlockName(decision.stop)} ${formatDueTime(decision.dueAt, now)}.`
			);
		case "offered":
			return `${formatOffered(decision, now)} To continue, type /auto-resume now in omp.`;
		case "clockSetBack":
			return "The clock was set back. The wait keeps its length.";
		case "reportUnreadable":
			return "The usage report is unreadable, so an early reset may go unseen.";
		case "wayClear":
			return EARLY_RETRY_TEXTS[decision.by];
		case "postponed":
			return `Postponed ${DEFERRAL_TEXTS[decision.by]}.`;
		case "heldUp":
			return `The resume after the ${formatBlockName(decision.stop)} has been postponed for half an hour, ${DEFERRAL_TEXTS[decision.by]}.`;
		case "trying":
			return "Attempting to resume.";
		case "tryFailed":
			return `${formatError(decision.error)}, on attempt ${decision.tries}. Retrying at ${time(decision.dueAt)}.`;
		case "stillBlocked": {
			const kept = decision.messageKept ? " Your message is kept, and goes with the resume." : "";
			const { error, dueAt } = decision;
			const wait = dueAt > now ? `Waiting until ${time(dueAt)}` : `The wait ${formatDueTime(dueAt, now)}`;
			return `${formatError(error)}. ${wait}.${kept}`;
		}
		case "resumed":
			return decision.otherModel
				? `Resumed with ${decision.otherModel}.`
				: `Resumed after the ${formatBlockName(decision.stop)}.`;
		case "cancelled":
		case "movedOn":
			return `Wait ended: ${TERMINATION_TEXTS[decision.by]}.`;
		case "notWaiting":
			if (decision.why === "dismissed") return "Not waiting again: the wait was cancelled.";
			return `The run stopped at ${decision.error.kind === "limit" ? "a limit" : "an error"}, and auto-resume is off.`;
		case "overLimit":
			return formatOverLimit(decision, now);
		case "pauseSkipped":
			return `Skipping the ${formatBlockName(decision.stop)} until ${time(decision.resetAt)}: maxWaitHours or maxResumes forbids it.`;
		case "gaveUp": {
			const duration = `${pluralize(decision.hours, "hour")} of failed attempts`;
			return `Gave up on the ${formatBlockName(decision.stop)} after ${duration}. ${formatError(decision.error)}. Send a message to retry.`;
		}
		case "cannotHold":
			return "This run will not resume: omp gave no way to keep it open. Start it again after the reset.";
		case "failed":
			return formatFailed(decision, now);
		case "credentialNotRenewed":
			return `The ${decision.provider} credential was not renewed in time. ${LOGIN_ADVICE}`;
		case "started":
			return withText("Started", decision.text);
		case "finished":
			return decision.text || "The work has finished.";
		case "asking":
			return withText(DIALOG_TEXTS[decision.what], decision.text);
		case "answered":
			return withText(formatAnswer(decision), decision.text);
		case "stalled":
			return formatStalled(decision);
		case "progressed":
			return "The run has progressed again.";
		case "stoppedShort":
			return "omp stopped the run before the agent had finished, as it does at a cap on cost or time.";
		case "interrupted":
			return "The run was interrupted.";
		case "leftStopped":
			return "You left the unfinished work stopped.";
		case "cutOff":
			if (decision.isTimeUnknown) return "omp was last seen running, and ended later with the work unfinished.";
			return "omp has ended with the work unfinished. Reopen the session to continue.";
		case "crashed":
			return `omp crashed (${formatExitCode(decision.exitCode)})${CRASH_ACTIONS[decision.action]}`;
		case "reopenedUnfinished":
			return "The last run was cut off, and has not been continued. Send a message.";
		case "carriedOn":
			return "Continuing the run that was cut off.";
		case "billed":
			if (decision.belowLimit) return "Requests are being billed as extra usage, although no window reads 100%.";
			return `${decision.stop.label} is exhausted, so requests are being billed until ${time(decision.resetAt)}.`;
		case "queued":
			return `Queued. ${pluralize(decision.count, "message")} will run once this work is done.`;
		case "queueOffered":
			return `omp closed with ${pluralize(decision.count, "message")} still queued. To continue, type /auto-resume now in omp.`;
		case "promptNotStarted":
			return `omp started no run for a message, so the work has stopped.${decision.text ? ` Its error: ${decision.text}` : ""}`;
		case "queueDropped":
			return `Dropped from the queue, and not sent: ${decision.texts.map(text => JSON.stringify(text)).join(", ")}`;
		case "switched":
			return `Turned ${decision.enabled ? "on" : "off"} for this session.`;
		case "problem":
		case "worded":
			return decision.text;
	}
}

export function formatLogEntry({ subagent, decision }: LogEntry, now: number): string {
	const prefix = decision.code === "finished" && decision.text ? "Finished: " : "";
	return `${subagent ? `Subagent ${subagent}: ` : ""}${prefix}${formatEvent(decision, now)}`;
}

/** A session's command result, in the reader's time zone. */
export function formatCommandResult({ text, decision, kept }: CommandResult, now: number): string {
	return decision ? `${kept ? "Delivered. " : ""}${formatEvent(decision, now)}` : text;
}

/** Removes text from the user, the model or the provider, and the account's name. */
export function stripPrivateText(decision: LogEvent): LogEvent {
	if ("text" in decision && decision.code !== "problem" && decision.code !== "worded")
		return { ...decision, text: undefined };
	const stop = "stop" in decision ? { stop: { ...decision.stop, login: undefined } } : {};
	const error = "error" in decision ? { error: { ...decision.error, detail: undefined } } : {};
	return { ...decision, ...stop, ...error };
}

const CRASH_ACTIONS: Record<Extract<LogEvent, { code: "crashed" }>["action"], string> = {
	reopened: ", and was reopened.",
	replaced: " before its conversation was saved, and was started again with an empty one.",
	tooOften: " for the third time in an hour, and was not reopened.",
	off: ", and was not reopened, since restartOnCrash is off.",
	notReopenable: ', and could not be reopened. "omp-auto-resume up" says why.',
};

const STAGE_TEXTS: Record<WaitView["stage"], string> = {
	checking: "checking the usage report",
	waiting: "resuming",
	latest: "resuming at the latest",
	retrying: "retrying",
	ompWaits: "omp retries",
	trying: "attempting to resume",
	offered: "not resumed",
	credential: "resuming once you log in again",
	typing: `postponed ${DEFERRAL_TEXTS.typing}`,
	editor: `postponed ${DEFERRAL_TEXTS.editor}`,
	schedule: `postponed ${DEFERRAL_TEXTS.schedule}`,
	busy: "resuming once omp is idle",
	deadline: "past the up --until time, resuming at the next up",
};

/** As in "2 subagents resuming", with no time. */
export function formatWaitStage({ stage, subagents }: WaitView): string {
	const subject = subagents === 0 ? "" : subagents === 1 ? "subagent " : `${subagents} subagents `;
	return `${subject}${STAGE_TEXTS[stage]}`;
}

/** As in "resuming in 2h14m (03:00)". */
export function formatWait(view: WaitView, now: number): string {
	if (view.dueAt === null || !isCountingDown(view)) return formatWaitStage(view);
	return `${formatWaitStage(view)} in ${formatCountdown(view.dueAt, now)} (${formatTime(view.dueAt, now)})`;
}
