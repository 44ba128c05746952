import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { RepositoryView } from "../model";
import { postAction, useJson } from "./client";
import { ActionButton, Button, Dialog } from "./components";
import { showActionToast } from "./toasts";

function RepositoryItem({ repository, remember }: { repository: RepositoryView; remember: boolean }): JSX.Element {
	const { id, name, displayPath, runningNames, stoppedNames, pendingPrompt } = repository;
	const [isConfirming, setConfirming] = useState(false);
	const [isPromptChecked, setPromptChecked] = useState(false);
	const launch = async (evenIfRunning: boolean) => {
		const withPrompt = isPromptChecked && pendingPrompt !== undefined;
		await showActionToast(name, postAction(`repositories/${id}/launch`, { remember, evenIfRunning, withPrompt }));
		setConfirming(false);
	};
	const isRunning = runningNames.length > 0;
	return (
		<li>
			<span>
				<bdi>{name}</bdi>
				<small>{displayPath}</small>
				{isRunning && <small>Already running here: {runningNames.join(", ")}</small>}
				{stoppedNames.length > 0 && (
					<small>Launch starts a new conversation, and leaves this stopped: {stoppedNames.join(", ")}</small>
				)}
			</span>
			{isConfirming ? (
				<Button onClick={() => setConfirming(false)}>Leave it</Button>
			) : (
				<ActionButton
					aria-label={`Launch ${name}`}
					onClick={async () => (isRunning ? setConfirming(true) : launch(false))}
				>
					{isRunning ? "Launch…" : "Launch"}
				</ActionButton>
			)}
			{pendingPrompt && (
				<label>
					<input type="checkbox" checked={isPromptChecked} onChange={() => setPromptChecked(!isPromptChecked)} /> Also
					send its configured {pendingPrompt.kind}: <q>{pendingPrompt.text}</q>
				</label>
			)}
			{isConfirming && (
				<p class="problem">
					Two agents in one directory can overwrite each other's changes.{" "}
					<ActionButton kind="danger" onClick={() => launch(true)}>
						Launch another anyway
					</ActionButton>
				</p>
			)}
		</li>
	);
}

export function Launcher({ revision, onClose }: { revision: number; onClose(): void }): JSX.Element {
	const { value: repositories, problem } = useJson<RepositoryView[]>("repositories", revision);
	const [filter, setFilter] = useState("");
	const [remember, setRemember] = useState(false);
	const matches = repositories?.filter(({ displayPath }) =>
		displayPath.toLowerCase().includes(filter.trim().toLowerCase()),
	);
	return (
		<Dialog title="Launch a repository" kind="launcher" onClose={onClose}>
			<input
				type="search"
				aria-label="Filter"
				placeholder="Filter"
				autofocus
				value={filter}
				onInput={event => setFilter(event.currentTarget.value)}
			/>
			<label>
				<input type="checkbox" checked={remember} onChange={() => setRemember(!remember)} /> Also add it to the config,
				so that <code>up</code> starts it
			</label>
			{problem && <p class="problem">{problem}</p>}
			{matches?.length === 0 && (
				<p class="placeholder">
					{repositories?.length ? `No repository matches “${filter}”.` : "No repository was found."} Say where to look
					with <code>omp-auto-resume init</code>.
				</p>
			)}
			<ul>
				{matches?.map(repository => (
					<RepositoryItem key={repository.id} repository={repository} remember={remember} />
				))}
			</ul>
		</Dialog>
	);
}
