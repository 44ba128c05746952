// The report at the top of the page: its headline, the backlogs that are not running, and one row for each entry.

import type { JSX } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { formatReportHeadline } from "../../tasks/report-view";
import type { BacklogStatus } from "../../tasks/status";
import { MINUTE } from "../../time";
import { type Card, type PageState, REPORT_PERIODS, type ReportView } from "../model";
import { postAction, useJson } from "./client";
import { ActionButton, usePagination } from "./components";
import { useNow } from "./connection";
import { linkedSession } from "./linked-session";
import { ReportRow } from "./report-row";
import { showActionToast } from "./toasts";

const INITIAL_ROW_COUNT = 12;

/** The report reads session files, so it is fetched when a status changes and once a minute, not at every turn. */
function getRevision({ backlogStamp, cards }: PageState, now: number): string {
	const statuses = cards.map(({ status, result }) => `${status.label} ${result?.at}`);
	return [backlogStamp, Math.floor(now / MINUTE), ...statuses].join();
}

function BacklogHold({ backlog: { repository, isActive, hold } }: { backlog: BacklogStatus }): JSX.Element | null {
	if (isActive && !hold) return null;
	const start = () => showActionToast(repository, postAction(`backlogs/${encodeURIComponent(repository)}/start`));
	return (
		<p class="backlog-hold">
			<span>
				<bdi>{repository}</bdi>: {isActive ? `on hold. ${hold}` : "its tasks are not running."}
			</span>
			<ActionButton kind={isActive ? undefined : "primary"} aria-label={`Start ${repository}`} onClick={start}>
				{isActive ? "Start again" : "Start"}
			</ActionButton>
		</p>
	);
}

export function Report({ state, onOpen }: { state: PageState; onOpen(card: Card): void }): JSX.Element | null {
	const now = useNow(MINUTE);
	const [hours, setHours] = useState<number>(REPORT_PERIODS[0].hours);
	const { value, problem } = useJson<ReportView>(`report?hours=${hours}`, getRevision(state, now));
	const allEntries = value?.report.entries ?? [];
	// Tasks come first. The other runs have cards, and their rows would push those that need the user off the screen.
	const taskCount = allEntries.filter(({ taskId }) => taskId !== null).length;
	const [entries, moreButton] = usePagination(allEntries, Math.min(taskCount, INITIAL_ROW_COUNT), "results");
	// The report arrives after the cards and pushes them down, so a linked card is scrolled to again.
	useLayoutEffect(() => linkedSession.set(linkedSession.value && { ...linkedSession.value }), [value !== undefined]);
	if (!value) return problem ? <p class="problem">{problem}</p> : null;
	if (allEntries.length === 0 && !state.backlogStamp && hours === REPORT_PERIODS[0].hours) return null;
	return (
		<section class="panel report" aria-label="Report">
			<header>
				<h2>{formatReportHeadline(value.report, now).replaceAll("->", "→")}</h2>
				<select aria-label="Period" value={hours} onChange={event => setHours(Number(event.currentTarget.value))}>
					{REPORT_PERIODS.map(period => (
						<option key={period.hours} value={period.hours}>
							{period.label}
						</option>
					))}
				</select>
			</header>
			{problem && <p class="problem">{problem}</p>}
			{value.backlogs.map(backlog => (
				<BacklogHold key={backlog.repository} backlog={backlog} />
			))}
			<ul>
				{entries.map(entry => {
					const card = state.cards.find(({ id }) => id === entry.sessionId);
					const key = entry.taskId ?? `${entry.sessionId} ${entry.startedAt ?? entry.endedAt}`;
					return <ReportRow key={key} entry={entry} now={now} onOpenSession={card && (() => onOpen(card))} />;
				})}
			</ul>
			{moreButton}
		</section>
	);
}
