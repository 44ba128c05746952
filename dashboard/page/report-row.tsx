// One task or run of the report. It expands to the whole answer, and for a task to its detail and actions.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { TaskState } from "../../store/task";
import {
	formatCost,
	formatEntryDuration,
	listEntryDetails,
	listFlags,
	type ReportEntry,
} from "../../tasks/report-view";
import { truncateMiddle } from "../../text";
import { convertToPlainText } from "../plain-text";
import { Button } from "./components";
import { Markdown } from "./markdown";
import { TaskActions, TaskResult } from "./task";

const MAX_PREVIEW_LENGTH = 160;
/** The class of each state's dot, which is that of the matching session status. */
const DOT_CLASSES: Partial<Record<TaskState, string>> = {
	running: "working",
	asking: "asking",
	done: "finished",
	failed: "failed",
};

interface RowProps {
	entry: ReportEntry;
	now: number;
	/** Undefined if the entry's session has no card. */
	onOpenSession?(): void;
}

export function ReportRow({ entry, now, onOpenSession }: RowProps): JSX.Element {
	const { taskId, name, title, state, costUsd, lastAnswer, reason } = entry;
	const [isExpanded, setExpanded] = useState(false);
	const figures = [formatEntryDuration(entry, now), costUsd !== null && formatCost(costUsd)].filter(Boolean);
	const flags = listFlags(entry);
	const preview = !isExpanded && lastAnswer && truncateMiddle(convertToPlainText(lastAnswer), MAX_PREVIEW_LENGTH);
	return (
		<li aria-label={taskId === null ? `Run of ${name}` : `Task ${taskId}`}>
			<details onToggle={event => setExpanded(event.currentTarget.open)}>
				<summary>
					<span class="entry-name">
						<bdi>{name}</bdi> {taskId}
					</span>
					<span class="entry-text">
						<b>
							<bdi>{title}</bdi>
						</b>
						<small>{listEntryDetails(entry).join(" · ")}</small>
						{flags.length > 0 && <mark>Take a look: it {flags.join(" and ")}.</mark>}
						{preview && preview !== reason && <q>{preview}</q>}
					</span>
					<span class="entry-state">
						<i class={DOT_CLASSES[state]} /> {state} <small>{figures.join(" · ")}</small>
					</span>
				</summary>
				{isExpanded && (
					<div class="entry-body">
						<footer>
							{onOpenSession && <Button onClick={onOpenSession}>Open session</Button>}
							{taskId !== null && <TaskActions id={taskId} state={state} />}
						</footer>
						{lastAnswer && <Markdown text={lastAnswer} />}
						{taskId !== null && <TaskResult id={taskId} revision={`${state} ${entry.endedAt}`} />}
					</div>
				)}
			</details>
		</li>
	);
}
