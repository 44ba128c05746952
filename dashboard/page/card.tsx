import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { Card } from "../model";
import { CardActions } from "./card-actions";
import { linkedSession } from "./linked-session";
import { Messages } from "./messages";
import { useObservable } from "./observable";
import { StatusBadge, StatusDetail } from "./session-status";

interface CardProps {
	card: Card;
	onOpen(card: Card): void;
}

/** A card is mounted again when it changes group, which must not scroll the page a second time. */
let lastScrolledLink: object | undefined;

function CardBody({ card, onOpen }: CardProps): JSX.Element {
	const article = useRef<HTMLElement>(null);
	const link = useObservable(linkedSession);
	const isLinked = link?.id === card.id;
	useLayoutEffect(() => {
		if (!isLinked || link === lastScrolledLink) return;
		lastScrolledLink = link;
		article.current?.scrollIntoView({ block: "nearest" });
	}, [link]);
	return (
		<article ref={article} class={`panel card ${card.status.group}`} aria-label={card.name} aria-current={isLinked}>
			<header>
				<h3>
					<button type="button" class="title" onClick={() => onOpen(card)}>
						<bdi>{card.name}</bdi>
					</button>
				</h3>
				<StatusBadge card={card} />
			</header>
			<p class="location">
				<bdi>{card.displayPath}</bdi> · {card.model?.replace(/^[^/]*\//, "") ?? "no model"}
				{card.state === "ended" && card.status.label !== "closed" && " · closed"}
			</p>
			<StatusDetail card={card} />
			<Messages card={card} messages={card.messages} />
			<CardActions card={card} onOpen={() => onOpen(card)} />
		</article>
	);
}

/** Renders again only when `card` changes. */
export function SessionCard({ card, onOpen }: CardProps): JSX.Element {
	return useMemo(() => <CardBody card={card} onOpen={onOpen} />, [card]);
}
