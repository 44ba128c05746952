// A task's buttons, and its prompt, check output and diff.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { TaskState } from "../../store/task";
import type { TaskDiff } from "../../tasks/diff";
import { formatChanges, formatCheckStatus } from "../../tasks/view";
import type { TaskDetail } from "../model";
import { postAction, useJson } from "./client";
import { ActionButton, Button, Dialog, usePagination } from "./components";
import { showActionToast } from "./toasts";

const INITIAL_DIFF_LINE_COUNT = 400;
const RETRYABLE_STATES: TaskState[] = ["failed", "cancelled", "skipped", "asking"];

export function TaskActions({ id, state }: { id: number; state: TaskState }): JSX.Element {
	const [isConfirming, setConfirming] = useState(false);
	const runAction = (name: string) => {
		setConfirming(false);
		return showActionToast(`Task ${id}`, postAction(`tasks/${id}/${name}`));
	};
	return (
		<>
			{RETRYABLE_STATES.includes(state) && (
				<ActionButton title="Queue it again, for a new conversation" onClick={() => runAction("retry")}>
					Retry task
				</ActionButton>
			)}
			{state === "queued" && <ActionButton onClick={() => runAction("run-next")}>Run next</ActionButton>}
			<Button kind="danger" onClick={() => setConfirming(true)}>
				Remove
			</Button>
			{isConfirming && (
				<Dialog title={`Remove task ${id}?`} kind="confirm" onClose={() => setConfirming(false)}>
					<p>This deletes the task and ends its omp. A worktree or a branch that holds changes is kept.</p>
					<ActionButton kind="danger" onClick={() => runAction("remove")}>
						Remove task
					</ActionButton>
				</Dialog>
			)}
		</>
	);
}

function getDiffLineClass(line: string): string | undefined {
	if (line.startsWith("diff ")) return "file";
	if (/^(\+\+\+ (b\/|"|\/dev)|--- (a\/|"|\/dev)|[^-+ ])/.test(line)) return "metadata";
	return { "+": "added", "-": "removed" }[line.charAt(0)];
}

function Diff({ diff }: { diff: TaskDiff }): JSX.Element {
	const [lines, moreButton] = usePagination(diff.patch.trimEnd().split("\n"), INITIAL_DIFF_LINE_COUNT, "lines");
	return (
		<figure>
			<figcaption>Diff: {formatChanges(diff.changes)}</figcaption>
			{diff.patch && (
				<pre class="diff">
					{lines.map((line, index) => (
						<span key={index} class={getDiffLineClass(line)}>
							{`${line}\n`}
						</span>
					))}
				</pre>
			)}
			{moreButton}
			{diff.isTruncated && (
				<p class="problem">The diff is cut at 2 MB. Use git in the task's directory for the rest.</p>
			)}
		</figure>
	);
}

function TextBlock({ caption, text }: { caption: string; text: string }): JSX.Element {
	return (
		<figure>
			<figcaption>{caption}</figcaption>
			{text && <pre>{text}</pre>}
		</figure>
	);
}

export function TaskResult({ id, revision }: { id: number; revision: string }): JSX.Element {
	const { value, problem } = useJson<TaskDetail>(`tasks/${id}`, revision);
	if (!value) return <p class={problem ? "problem" : "placeholder"}>{problem ?? "Loading…"}</p>;
	const { prompt, check, diff, mergeCommands } = value;
	return (
		<>
			<TextBlock caption="Prompt" text={prompt} />
			{check && <TextBlock caption={`${check.command} (${formatCheckStatus(check)})`} text={check.output} />}
			{diff && <Diff diff={diff} />}
			{mergeCommands.length > 0 && <TextBlock caption="To take the result" text={mergeCommands.join("\n")} />}
		</>
	);
}
