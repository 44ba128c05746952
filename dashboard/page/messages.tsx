import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Card } from "../model";
import type { Message } from "../transcript";
import { getSessionPath, useJson } from "./client";
import { Button } from "./components";
import { Markdown } from "./markdown";

const ROLE_LABELS: Record<Message["role"], string> = {
	user: "You",
	"auto-resume": "Resume",
	assistant: "Agent",
	tool: "Tool",
	"failed-tool": "✗ Failed",
	error: "Error",
};

interface MessageProps {
	card: Card;
	message: Message;
}

function MessageText({ message: { text, isMarkdown, toolCalls } }: { message: Message }): JSX.Element {
	return (
		<>
			{text && (isMarkdown ? <Markdown text={text} /> : <p>{text}</p>)}{" "}
			{toolCalls && <p class="tool-calls">{toolCalls}</p>}
		</>
	);
}

function FullText({ card, message }: MessageProps): JSX.Element {
	const path = getSessionPath(card, `messages?id=${encodeURIComponent(message.id)}`);
	const { value = message, problem } = useJson<Message>(path);
	return (
		<>
			<MessageText message={value} />
			{problem && <p class="problem">{problem}</p>}
		</>
	);
}

function MessageItem({ card, message }: MessageProps): JSX.Element {
	const [isExpanded, setExpanded] = useState(false);
	return (
		<li class={message.role}>
			<b>{ROLE_LABELS[message.role]}</b>
			<div>
				{isExpanded ? <FullText card={card} message={message} /> : <MessageText message={message} />}
				{message.isTruncated && (
					<Button onClick={() => setExpanded(!isExpanded)}>{isExpanded ? "Show less" : "Show all"}</Button>
				)}
			</div>
		</li>
	);
}

export function Messages({ card, messages }: { card: Card; messages: Message[] }): JSX.Element {
	return (
		<ol class="messages">
			{messages.map(message => (
				<MessageItem key={message.id} card={card} message={message} />
			))}
			{card.queued.map((text, index) => (
				<li key={index} class="queued">
					<b>Queued</b>
					<p>{text}</p>
				</li>
			))}
		</ol>
	);
}
