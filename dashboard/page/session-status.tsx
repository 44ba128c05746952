// Renders a session's status: its badge, and the detail for its label.

import type { ComponentChild, JSX } from "preact";
import { useMemo } from "preact/hooks";
import { isCountingDown, type WaitView } from "../../episode/view";
import { formatBlockName, formatEvent, formatWaitStage } from "../../presentation/wording";
import { formatCutOff } from "../../registry/cut-off";
import { findHeldUpEntry, formatStatusLabel } from "../../registry/status";
import type { CutOff } from "../../registry/types";
import { truncateMiddle } from "../../text";
import { formatCountdown, formatTime, SECOND } from "../../time";
import type { Card } from "../model";
import { convertLineToPlainText, convertToPlainText } from "../plain-text";
import { useNow } from "./connection";
import { Markdown } from "./markdown";
import { OpenDialogs } from "./open-dialogs";

const MAX_ANSWER_LENGTH = 480;

export function StatusBadge({ card: { status } }: { card: Card }): JSX.Element {
	return (
		<span class="status-badge">
			<i class={status.label} /> {formatStatusLabel(status)}
		</span>
	);
}

function renderCountdown(wait: WaitView, now: number): JSX.Element {
	const dueAt = isCountingDown(wait) ? wait.dueAt : null;
	return (
		<div class="status-detail waiting">
			{dueAt !== null && <b role="timer">{dueAt > now ? formatCountdown(dueAt, now) : "due"}</b>}
			<span>
				{formatBlockName(wait.stop)}
				<small>
					{formatWaitStage(wait)}
					{dueAt !== null && ` at ${formatTime(dueAt, now)}`}
				</small>
			</span>
		</div>
	);
}

function renderCutOff({ wait, status }: Card, result: CutOff, now: number): JSX.Element {
	return (
		<>
			{status.label === "stopped" && "You stopped it. "}
			{formatCutOff(result, wait, now)} <code class="command">{result.text}</code>
		</>
	);
}

/** A long answer becomes plain text, since truncation could cut its markup. `storedLine` is the record's excerpt of it. */
function formatAnswer(answer: string | null, storedLine: string): string {
	if (answer === null) return convertLineToPlainText(storedLine);
	return answer.length <= MAX_ANSWER_LENGTH ? answer : truncateMiddle(convertToPlainText(answer), MAX_ANSWER_LENGTH);
}

function Answer({ answer, storedLine }: { answer: string | null; storedLine: string }): JSX.Element {
	return <Markdown text={useMemo(() => formatAnswer(answer, storedLine), [answer, storedLine])} />;
}

/** Returns the explanation of the card's status, or undefined if the label and its time say it all. */
function renderReason(card: Card, now: number): ComponentChild {
	const { status, result, answer } = card;
	if (status.label === "suspended") {
		return (
			<>
				Its omp is suspended or does not respond. If you suspended it, bring it back, as with <code>fg</code>.
			</>
		);
	}
	if (result?.kind === "cut-off") return renderCutOff(card, result, now);
	const storedLine = result?.decision.code === "finished" && result.decision.text;
	if (storedLine) return <Answer answer={answer} storedLine={storedLine} />;
	const event = (card.stall?.entry ?? result ?? findHeldUpEntry(card))?.decision;
	if (event?.code === "asking") return <OpenDialogs card={card} event={event} />;
	return event && formatEvent(event, now);
}

function renderDetail(card: Card, now: number): JSX.Element | null {
	const { label, group, time } = card.status;
	const reason = renderReason(card, now);
	if (!reason && card.wait) return renderCountdown(card.wait, now);
	if (!reason && !time) return null;
	const timeElement = time && (
		<time>
			{time.relation !== "at" && `${time.relation} `}
			{formatTime(time.at, now)}
		</time>
	);
	return (
		<div class={`status-detail ${group} ${label}`}>
			{reason ? (
				<>
					{timeElement}
					<div>{reason}</div>
				</>
			) : (
				<span class="sentence">
					{formatStatusLabel(card.status)} {timeElement}
				</span>
			)}
		</div>
	);
}

/** Renders every second, since the text depends on the time: a countdown, "due" or "was due", the weekday. */
export function StatusDetail({ card }: { card: Card }): JSX.Element {
	return (
		<>
			{renderDetail(card, useNow(SECOND))}
			{card.process === "unreachable" && (
				<p class="problem">Its socket is missing, so Resume and Send cannot reach it.</p>
			)}
		</>
	);
}
