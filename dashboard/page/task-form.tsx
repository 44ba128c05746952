// The dialog that adds tasks to a repository's backlog.

import type { JSX } from "preact";
import { useRef } from "preact/hooks";
import { postAction, useJson } from "./client";
import { ActionButton, Dialog } from "./components";
import { getStoredValue } from "./drafts";
import { useObservable } from "./observable";
import { showActionToast } from "./toasts";

export function TaskForm({ onClose }: { onClose(): void }): JSX.Element {
	const { value: repositories, problem } = useJson<string[]>("backlogs");
	const form = useRef<HTMLFormElement>(null);
	const draft = getStoredValue("task-draft");
	const text = useObservable(draft);
	const addTasks = async () => {
		const fields = new FormData(form.current ?? undefined);
		const repository = String(fields.get("repository"));
		const body = { text, isList: fields.has("isList"), inPlace: fields.has("inPlace"), after: fields.get("after") };
		const { ok } = await showActionToast(
			repository,
			postAction(`backlogs/${encodeURIComponent(repository)}/add`, body),
		);
		if (!ok) return;
		draft.set("");
		onClose();
	};
	return (
		<Dialog title="Add a task" kind="task-form" onClose={onClose}>
			{problem && <p class="problem">{problem}</p>}
			{repositories?.length === 0 && (
				<p class="placeholder">
					The config has no repository. Add one with <code>omp-auto-resume add &lt;path&gt;</code>.
				</p>
			)}
			{Boolean(repositories?.length) && (
				<form ref={form} onSubmit={event => event.preventDefault()}>
					<select name="repository" aria-label="Repository">
						{repositories?.map(name => (
							<option key={name}>{name}</option>
						))}
					</select>
					<textarea aria-label="Task" rows={6} value={text} onInput={event => draft.set(event.currentTarget.value)} />
					<label>
						<input type="checkbox" name="isList" /> This is a Markdown list: add one task for each open item
					</label>
					<label>
						<input type="checkbox" name="inPlace" /> Work in the checkout, not in a worktree
					</label>
					<label>
						Continue from task <input type="number" name="after" min={1} placeholder="none" />
					</label>
					<ActionButton kind="primary" onClick={addTasks}>
						Add
					</ActionButton>
				</form>
			)}
		</Dialog>
	);
}
