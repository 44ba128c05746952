// Detects a question in the agent's answer.

import { Lexer } from "marked";

/** A question mark that ends a sentence, and so is not part of a URL or an operator. */
const QUESTION = /[^.!?。？\n]*(?:[.!?]\w[^.!?。？\n]*)*(?:\?(?=[\s*_)"']|$)|？)/gu;
const OFFER = /\b(?:want me to|(?:would|do) you (?:also )?like|(?:shall|should) I also|anything else|any questions)\b/i;
const COMMIT_OFFER = /\b(?:I|me to) (?:commit|push|merge|(?:open|create) (?:a|the) (?:PR|pull request))\b/i;
/** A question mark in code or in a quotation is not the agent's own. */
const QUOTED_SPAN = /`[^`]*`|"[^"\n]*"|“[^”\n]*”/g;
/** How many final paragraphs can hold the question of a task that has changed nothing. */
const MAX_PARAGRAPH_COUNT = 3;

/** A choice between alternatives is no offer, since the work depends on the reply. */
const isOffer = (question: string): boolean =>
	COMMIT_OFFER.test(question) || (OFFER.test(question) && !/\bor\b/i.test(question));

/**
 * Returns the question at the end of `answer`. After `hasChanges`, only the last paragraph and the list that follows it
 * count, and a closing offer such as "Want me to add tests?" does not.
 */
export function findQuestion(answer: string, hasChanges: boolean): string | undefined {
	const blocks = new Lexer().blockTokens(answer).filter(({ type }) => type === "paragraph" || type === "list");
	const paragraphIndexes = blocks.flatMap(({ type }, index) => (type === "paragraph" ? index : []));
	const [startIndex = 0] = paragraphIndexes.slice(hasChanges ? -1 : -MAX_PARAGRAPH_COUNT);
	const ending = blocks.slice(startIndex).map(({ raw }) => raw);
	const text = ending.join("\n").replace(QUOTED_SPAN, span => span.replaceAll("?", "\0"));
	return text
		.match(QUESTION)
		?.find(question => !hasChanges || !isOffer(question))
		?.replaceAll("\0", "?")
		.trim();
}
