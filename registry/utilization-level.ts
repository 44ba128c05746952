// Maps a utilization to the level that selects its colour in `status` and on the dashboard.

export function getUtilizationLevel(percent: number): "normal" | "high" | "exhausted" {
	return percent >= 100 ? "exhausted" : percent >= 80 ? "high" : "normal";
}
