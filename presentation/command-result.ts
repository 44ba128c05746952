// The wording of a command's outcome, for `/auto-resume`, the companion command and the dashboard.

import type { CommandOutcome, CommandResult } from "../session/command";
import { formatTime } from "../time";
import { NOT_ANSWERABLE_TEXT } from "./dialog";
import { formatBlockName, formatEvent } from "./wording";

type OutcomeOf<Kind extends CommandOutcome["kind"]> = Extract<CommandOutcome, { kind: Kind }>;

const RESUME_TIMEOUTS: Record<OutcomeOf<"timedOut">["phase"], string> = {
	idle: "The wait has ended, and nothing was sent.",
	busy: "Not yet: it resumes once omp is idle.",
	attempting: "Attempting to resume, with no response from the provider yet.",
};

const QUEUED_TEXTS: Record<OutcomeOf<"queued">["behind"], string> = {
	run: "Queued for after the current run.",
	wait: "Queued for after the interrupted work.",
	stoppedWork: "Queued for after the interrupted work, which is stopped until you resume it or send a message.",
};

function formatSteered({ isWaiting, liftsPauseUntil }: OutcomeOf<"steered">, now: number): string {
	if (liftsPauseUntil !== undefined) {
		return `Sent. That lifts the pause, so the work continues now, with no pause until ${formatTime(liftsPauseUntil, now)}.`;
	}
	return `Queued for the agent's next step${isWaiting ? ", once the wait is over" : ""}.`;
}

function formatHeld({ behind }: OutcomeOf<"held">): string {
	const dialog = behind === "plan" ? "plan review" : behind === "approval" ? "approval" : "dialog";
	const advice = dialog === "dialog" ? "answer it in omp" : "use approve or deny";
	return `Held until the open ${dialog} is answered. A message does not answer it: ${advice}.`;
}

function formatCancelled({ droppedTexts: texts }: OutcomeOf<"cancelled">, now: number): string {
	return texts.length > 0 ? `Cancelled. ${formatEvent({ code: "queueDropped", texts }, now)}` : "Cancelled.";
}

export function createCommandResult(outcome: CommandOutcome, now: number): CommandResult {
	const kept = "command" in outcome && outcome.command === "send" ? { kept: true } : {};
	switch (outcome.kind) {
		case "done":
			return { ok: true, text: "Done." };
		case "nothingPending":
			return { ok: false, text: "Nothing is waiting." };
		case "attemptStarted":
			return { ok: true, text: "Attempting to resume." };
		case "succeeded":
			return { ok: true, ...kept, text: outcome.command === "send" ? "Sent." : "Resumed." };
		case "rejected":
			return { ok: false, ...kept, text: formatEvent(outcome.event, now), decision: outcome.event };
		case "timedOut":
			if (outcome.command === "resume") return { ok: false, text: RESUME_TIMEOUTS[outcome.phase] };
			return { ok: true, kept: true, text: "Sent, with no response from the provider yet." };
		case "cancelled":
			return { ok: true, text: formatCancelled(outcome, now) };
		case "queued":
			return { ok: true, kept: true, text: QUEUED_TEXTS[outcome.behind] };
		case "steered":
			return { ok: true, kept: true, text: formatSteered(outcome, now) };
		case "held":
			return { ok: true, kept: true, text: formatHeld(outcome) };
		case "questionAnswered":
			return { ok: true, kept: true, text: "Sent. That closes the question, and is your answer to it." };
		case "answered":
			return { ok: true, text: outcome.isApproved ? "Approved." : "Denied." };
		case "approvalClosed":
			return { ok: false, text: "Nothing was answered: that approval has closed or changed." };
		case "notAnswerable":
			return { ok: false, text: NOT_ANSWERABLE_TEXT };
		case "exempted":
			return { ok: true, kept: true, text: `Sent. That lifts the ${formatBlockName(outcome.stop)} for this run only.` };
		case "duplicate":
			return { ok: true, kept: true, text: "Already accepted, so not sent again." };
		case "notSaved":
			return { ok: false, text: "Not queued: the message could not be saved in omp's session file. Is its disk full?" };
		case "notDelivered":
			return { ok: false, text: `Not sent: ${outcome.error}.` };
	}
}
