import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { getEventTraits } from "../../episode/event-traits";
import type { LogEntry } from "../../episode/log-event";
import { formatLogEntry } from "../../presentation/wording";
import type { TimelineSpan } from "../../registry/cut-off";
import { DAY, formatTime, HOUR, MINUTE } from "../../time";
import type { Card } from "../model";
import { convertLineToPlainText } from "../plain-text";
import { usePagination } from "./components";
import { useNow } from "./connection";

interface Bar extends TimelineSpan {
	to: number;
}

const INITIAL_ROW_COUNT = 30;
const INITIAL_EVENT_COUNT = 12;
const LEGEND = {
	working: "work",
	waiting: "wait",
	asking: "asking you",
	stopped: "stopped",
	unknown: "not known",
	resumed: "resume",
	failed: "failure",
};

const getOffsetPercent = (at: number, end: number): number =>
	Math.min(Math.max(100 - ((end - at) / DAY) * 100, 0), 100);

function getBars({ spans }: Card, end: number): Bar[] {
	return spans.flatMap(({ from, activity }, index) => {
		const to = spans[index + 1]?.from ?? end;
		// No work was lost while an idle session was closed.
		const isIdle = activity === "idle" || (activity === "stopped" && spans[index - 1]?.activity === "idle");
		return isIdle || to < end - DAY ? [] : { from, to, activity };
	});
}

function formatBarTitle({ from, to, activity }: Bar, end: number): string {
	if (activity === "unknown") return `stopped at an unknown time after ${formatTime(from, end)}`;
	return `${activity} from ${formatTime(from, end)}${to < end ? ` to ${formatTime(to, end)}` : ""}`;
}

const getRecentEntries = ({ log }: Card, end: number): LogEntry[] => log.filter(({ at }) => at > end - DAY);

function getEntryClass({ decision }: LogEntry): string {
	const { notification, outcome } = getEventTraits(decision);
	if (notification === "gaveUp" || outcome === "cut-off") return "failed";
	return outcome ?? notification ?? "note";
}

function hasMark(entry: LogEntry): boolean {
	if (entry.decision.code === "cutOff" && entry.decision.isTimeUnknown) return false;
	return ["resumed", "failed"].includes(getEntryClass(entry));
}

function Row({ card, end }: { card: Card; end: number }): JSX.Element {
	const marks = getRecentEntries(card, end).filter(hasMark);
	return (
		<li>
			<bdi>{card.name}</bdi>
			<div class="track">
				{getBars(card, end).map(({ from, to, activity }) => (
					<i
						key={`${from}${activity}`}
						class={`bar ${activity}`}
						title={formatBarTitle({ from, to, activity }, end)}
						style={{
							right: `${100 - getOffsetPercent(to, end)}%`,
							width: `${getOffsetPercent(to, end) - getOffsetPercent(from, end)}%`,
						}}
					/>
				))}
				{marks.map((entry, index) => (
					<i
						key={index}
						class={`mark ${getEntryClass(entry)}`}
						title={formatLogEntry(entry, end)}
						style={{ left: `${getOffsetPercent(entry.at, end)}%` }}
					/>
				))}
			</div>
		</li>
	);
}

/** Renders again only when `card` or `end` changes. */
function MemoizedRow({ card, end }: { card: Card; end: number }): JSX.Element {
	return useMemo(() => <Row card={card} end={end} />, [card, end]);
}

function Axis({ end }: { end: number }): JSX.Element {
	const hours = Array.from(
		{ length: 21 },
		(_, index) => new Date(new Date(end - (index + 2) * HOUR).setMinutes(0, 0, 0)),
	);
	return (
		<li class="axis-row" aria-hidden="true">
			<span />
			<div class="axis">
				{hours
					.filter(hour => hour.getHours() % 3 === 0)
					.map(hour => (
						<small
							key={+hour}
							class={hour.getHours() % 6 === 0 ? undefined : "minor"}
							style={{ left: `${getOffsetPercent(+hour, end)}%` }}
						>
							{formatTime(+hour, +hour)}
						</small>
					))}
			</div>
		</li>
	);
}

function removeMarkdown(entry: LogEntry): LogEntry {
	const { decision } = entry;
	if (decision.code !== "finished" || !decision.text) return entry;
	return { ...entry, decision: { ...decision, text: convertLineToPlainText(decision.text) } };
}

function Events({ cards, end }: { cards: Card[]; end: number }): JSX.Element {
	const oldestFirst = cards
		.flatMap(card => getRecentEntries(card, end).map(entry => ({ name: card.name, line: entry })))
		.sort((a, b) => a.line.at - b.line.at);
	const [visibleItems, moreButton] = usePagination(oldestFirst.reverse(), INITIAL_EVENT_COUNT, "events");
	return (
		<>
			<ol class="events">
				{visibleItems.map(({ name, line: entry }, index) => (
					<li key={index}>
						<time>{formatTime(entry.at, end)}</time>
						<i class={getEntryClass(entry)} />
						<span>
							<bdi>{name}</bdi> {formatLogEntry(removeMarkdown(entry), end)}
						</span>
					</li>
				))}
			</ol>
			{moreButton}
		</>
	);
}

export function Timeline({ cards }: { cards: Card[] }): JSX.Element {
	const end = Math.ceil(useNow(MINUTE) / MINUTE) * MINUTE;
	const [visibleItems, moreButton] = usePagination(cards, INITIAL_ROW_COUNT, "rows");
	return (
		<section>
			<h2>The last 24 hours</h2>
			<div class="panel timeline">
				<ul class="rows">
					<Axis end={end} />
					{visibleItems.map(card => (
						<MemoizedRow key={card.id} card={card} end={end} />
					))}
				</ul>
				{moreButton}
				<p class="legend">
					{Object.entries(LEGEND).map(([kind, label]) => (
						<small key={kind}>
							<i class={kind} /> {label}
						</small>
					))}
				</p>
				<Events cards={cards} end={end} />
			</div>
		</section>
	);
}
