import { type JSX, render } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { isCountingDown } from "../../episode/view";
import { formatStatusCounts } from "../../registry/status";
import type { SessionGroup } from "../../registry/types";
import { formatTime } from "../../time";
import type { Card, PageState } from "../model";
import { Accounts } from "./accounts";
import { SessionCard } from "./card";
import { installClickGuard } from "./click-guard";
import { postAction } from "./client";
import { ActionButton, Button, ConnectionWarning, usePagination } from "./components";
import { connectionState, getServerTime, maintainConnection, pageState } from "./connection";
import { Conversation } from "./conversation";
import { Launcher } from "./launcher";
import { linkedSession } from "./linked-session";
import { useObservable } from "./observable";
import { Report } from "./report";
import { TaskForm } from "./task-form";
import { Timeline } from "./timeline";
import { showActionToast, Toasts } from "./toasts";

const INITIAL_CARD_COUNT = 24;
const NO_BREAK_SPACE = "\u00a0";
const HEADINGS: Record<SessionGroup, string> = {
	needsYou: "Needs you",
	waiting: "Waiting",
	working: "Working",
	done: "Done",
	inactive: "Inactive",
};

function getHeadlinePhrases(cards: Card[]): string[] {
	const counts = formatStatusCounts(
		cards.map(({ status }) => status),
		"done",
	);
	const dueTimes = cards.flatMap(
		({ status, wait }) => (status.group === "waiting" && wait && isCountingDown(wait) && wait.dueAt) || [],
	);
	if (dueTimes.length > 0) counts.push(`next resume ${formatTime(Math.min(...dueTimes), getServerTime())}`);
	return counts.length > 0 ? counts : ["No sessions"];
}

function EmptyState(): JSX.Element {
	return (
		<section class="panel empty">
			<h2>No sessions yet</h2>
			<p>
				Start <code>omp</code> in any directory and it appears here. To keep one alive in tmux, run{" "}
				<code>omp-auto-resume work</code> there.
			</p>
			<p>
				For several repositories, run <code>omp-auto-resume init</code> and then <code>omp-auto-resume up</code>.
			</p>
			<p>
				If omp is already running, the extension may be missing from it. <code>omp-auto-resume doctor</code> checks.
			</p>
		</section>
	);
}

interface CardGroupProps {
	heading: string;
	cards: Card[];
	onOpen(card: Card): void;
}

function CardGroup({ heading, cards, onOpen }: CardGroupProps): JSX.Element {
	const link = useObservable(linkedSession);
	const linkedIndex = cards.findIndex(({ id }) => id === link?.id);
	const [visibleCards, moreButton] = usePagination(cards, Math.max(INITIAL_CARD_COUNT, linkedIndex + 1), "sessions");
	return (
		<section aria-label={heading}>
			<h2>{heading}</h2>
			<div class="cards">
				{visibleCards.map(card => (
					<SessionCard key={card.id} card={card} onOpen={onOpen} />
				))}
			</div>
			{moreButton}
		</section>
	);
}

function Overview({ state, onOpen }: { state: PageState; onOpen(card: Card): void }): JSX.Element {
	const { cards, accounts, problems } = state;
	const link = useObservable(linkedSession);
	return (
		<>
			{problems.map(problem => (
				<p key={problem} class="problem">
					{problem}
				</p>
			))}
			{link && !state.order.includes(link.id) && <p class="problem">The session in that link is no longer listed.</p>}
			<Report state={state} onOpen={onOpen} />
			{cards.length === 0 && !state.backlogStamp && <EmptyState />}
			<div class="groups">
				{Object.entries(HEADINGS).map(([group, heading]) => {
					const members = cards.filter(card => card.status.group === group);
					return members.length > 0 && <CardGroup key={group} heading={heading} cards={members} onOpen={onOpen} />;
				})}
			</div>
			{(cards.length > 0 || accounts.length > 0) && <Accounts accounts={accounts} />}
			{cards.length > 0 && <Timeline cards={cards} />}
		</>
	);
}

/** Falls back to `opened` if the record was deleted, so that the dialog and its draft stay open. */
function getCurrentCard(opened: Card, cards: Card[]): Card {
	return cards.find(({ id }) => id === opened.id) ?? { ...opened, process: "gone", canSend: false };
}

function App(): JSX.Element {
	const [connection, state] = [useObservable(connectionState), useObservable(pageState)];
	const [opened, setOpened] = useState<Card>();
	const [isLaunching, setLaunching] = useState(false);
	const [isAddingTask, setAddingTask] = useState(false);
	const cards = state?.cards ?? [];
	const isDisconnected = connection === "lost" || connection === "unauthorized";
	const phrases = isDisconnected ? ["Not connected"] : state ? getHeadlinePhrases(cards) : ["Connecting…"];
	const headline = phrases.join(" · ");
	useLayoutEffect(() => {
		document.title = `${headline} · omp-auto-resume`;
	}, [headline]);
	const runningCount = cards.filter(({ process }) => process !== "gone").length;
	const resumableCards = cards.filter(({ actions }) => actions.includes("resume"));
	const resumeAll = () => showActionToast("Resume all", postAction("resume-all"), resumableCards);

	return (
		<>
			<ConnectionWarning />
			<main>
				<header class="page-header">
					<img src="/icon.svg" alt="" width={40} height={40} />
					<div>
						<p>omp-auto-resume</p>
						<h1>{phrases.map(phrase => phrase.replaceAll(" ", NO_BREAK_SPACE)).join(`${NO_BREAK_SPACE}· `)}</h1>
					</div>
					<nav>
						<Button onClick={() => setAddingTask(true)}>Add task…</Button>
						<Button onClick={() => setLaunching(true)}>Launch…</Button>
						{resumableCards.length > 0 && (
							<ActionButton kind="primary" onClick={resumeAll}>
								Resume all
							</ActionButton>
						)}
					</nav>
				</header>
				{state && <Overview state={state} onOpen={setOpened} />}
			</main>
			<Toasts />
			{opened && (
				<Conversation key={opened.id} card={getCurrentCard(opened, cards)} onClose={() => setOpened(undefined)} />
			)}
			{isAddingTask && <TaskForm onClose={() => setAddingTask(false)} />}
			{isLaunching && <Launcher revision={runningCount} onClose={() => setLaunching(false)} />}
		</>
	);
}

void maintainConnection();
installClickGuard();
render(<App />, document.body);
