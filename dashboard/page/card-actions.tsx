// The buttons in a card's footer. The server decides which actions apply: see ../session-actions.ts.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { CommandResult } from "../../session/command";
import type { ActionResult, Card, SessionActionName } from "../model";
import { getSessionPath, postAction } from "./client";
import { ActionButton, Button, type ButtonKind, Dialog } from "./components";
import { showActionToast } from "./toasts";

interface ButtonSpec {
	label: string;
	/** The tooltip. */
	description: string;
	kind?: ButtonKind;
}

/** Stop is not here, because it asks for confirmation. */
type DirectActionName = Exclude<SessionActionName, "stop">;

const BUTTONS: Record<DirectActionName, ButtonSpec> = {
	resume: { label: "Resume", kind: "primary", description: "Attempt the resume now, before the reset" },
	continue: { label: "Continue", kind: "primary", description: "Reopen the session in tmux, and continue its work" },
	retry: { label: "Retry", kind: "primary", description: "Tell the agent to continue" },
	reopen: { label: "Reopen", description: "Reopen the session in tmux, and start no work" },
	cancel: { label: "Cancel wait", description: "End the wait, and drop queued messages" },
	dismiss: { label: "Dismiss", description: "Take this failure out of Needs you" },
};
const LEAVE_STOPPED: ButtonSpec = {
	label: "Leave it stopped",
	description: "Dismiss it, so that up does not continue it",
};

const DROP_QUEUE: ButtonSpec = { label: "Drop queue", description: "Do not send the queued messages" };

export function runSessionAction(card: Card, name: SessionActionName, body?: object): Promise<ActionResult> {
	return showActionToast(card.name, postAction(getSessionPath(card, name), body), [card]);
}

async function copyCommand(command: string): Promise<CommandResult> {
	try {
		await navigator.clipboard.writeText(command);
		return { ok: true, text: `Copied: ${command}` };
	} catch {
		return { ok: false, text: `The browser would not copy it. Run: ${command}` };
	}
}

function StopButton({ card }: { card: Card }): JSX.Element {
	const [isConfirming, setConfirming] = useState(false);
	const stopSession = () => {
		setConfirming(false);
		return runSessionAction(card, "stop");
	};
	return (
		<>
			<Button kind="danger" onClick={() => setConfirming(true)}>
				Stop
			</Button>
			{isConfirming && (
				<Dialog title={`Stop ${card.name}?`} kind="confirm" onClose={() => setConfirming(false)}>
					<p>
						This ends its omp and anything that it is doing. {card.wait && "It will not resume by itself. "}The
						conversation is kept.
					</p>
					<ActionButton kind="danger" onClick={stopSession}>
						Stop session
					</ActionButton>
				</Dialog>
			)}
		</>
	);
}

function getButtonSpec({ state, wait }: Card, name: DirectActionName): ButtonSpec {
	if (name !== "cancel") return BUTTONS[name];
	return state === "stopped" ? LEAVE_STOPPED : wait ? BUTTONS.cancel : DROP_QUEUE;
}

function SessionActionButton({ card, name }: { card: Card; name: DirectActionName }): JSX.Element {
	const { label, description, kind } = getButtonSpec(card, name);
	return (
		<ActionButton key={label} kind={kind} title={description} onClick={() => runSessionAction(card, name)}>
			{label}
		</ActionButton>
	);
}

export function CardActions({ card, onOpen }: { card: Card; onOpen(): void }): JSX.Element {
	const { actions, attachCommand } = card;
	return (
		<footer>
			{actions.map(name => name !== "stop" && <SessionActionButton key={name} card={card} name={name} />)}
			<Button onClick={onOpen}>Open</Button>
			{attachCommand && (
				<Button onClick={() => showActionToast(card.name, copyCommand(attachCommand))}>Copy attach</Button>
			)}
			{actions.includes("stop") && <StopButton card={card} />}
		</footer>
	);
}
