// `assess` repeats typing_model.py and interview.py, and a test holds the two equal.
const NOISE = 8 / Math.PI;
const sum = (items, term) => items.reduce((total, item, i) => total + term(item, i), 0);
const argmax = (values) => values.indexOf(Math.max(...values));

// Where an interview stands. A step has a question's number and its answer's code, which is null for a skip.
function assess({ sure, most, tool }, steps) {
  let { log_weights: logWeights, means, covariance, credits } = tool.prior;
  for (const { number, code } of steps.filter((step) => step.code !== null)) {
    const { kind, knee, centre, spread } = tool.questions[number];
    const first = sum(tool.questions.slice(0, number), (question) => question.centre.length);
    centre.forEach((middle, level) => {
      const value = kind === "category" ? Number(code === level) : knee ? Math.asinh(code / knee) : code;
      const links = covariance[first + level];
      const variance = links[first + level];
      const errors = means.map((mean) => (value - middle) / spread - mean[first + level]);
      logWeights = logWeights.map((weight, s) => weight - errors[s] ** 2 / variance / 2);
      means = means.map((mean, s) => mean.map((m, i) => m + (links[i] * errors[s]) / variance));
      covariance = covariance.map((row, i) => row.map((c, j) => c - (links[i] * links[j]) / variance));
    });
  }
  const shares = (amounts) => amounts.map((amount) => amount / sum(amounts, Number));
  const leadVariance = (matrix, a, b) => matrix[a][a] + matrix[b][b] - 2 * matrix[a][b] + NOISE;
  const scores = tool.segments.map((_, s) => credits[0].length + s);
  const weights = shares(logWeights.map((weight) => Math.exp(weight - Math.max(...logWeights))));
  const lead = (mean, a, b) => (mean[a] - mean[b]) * Math.sqrt(NOISE / leadVariance(covariance, a, b));
  const odds = (mean, a) => 1 / sum(scores, (b) => Math.exp(Math.min(-lead(mean, a, b), 100)));
  const within = means.map((mean) => shares(scores.map((a) => odds(mean, a))));
  const chances = scores.map((_, a) => sum(weights, (weight, s) => weight * within[s][a]));

  const overall = means[0].map((_, i) => sum(weights, (weight, s) => weight * means[s][i]));
  const between = (i, j) => sum(weights, (w, s) => w * (means[s][i] - overall[i]) * (means[s][j] - overall[j]));
  const total = covariance.map((row, i) => row.map((c, j) => c + between(i, j)));
  const gain = (credit) => sum(scores, (a, s) => sum(scores, (b, t) => {
    const variance = leadVariance(total, a, b);
    const explained = sum(credit, (c, i) => (c * (total[i][a] - total[i][b]) ** 2) / (total[i][i] + 1e-9));
    return chances[s] * chances[t] * (1 - Math.sqrt(Math.max(variance - explained, NOISE) / variance));
  }));
  const gains = credits.map((credit, q) => (steps.some((step) => step.number === q) ? 0 : Math.round(1e9 * gain(credit))));
  const confidence = Math.max(...chances);
  const goesOn = Math.max(...gains) > 0 && confidence < sure && steps.length < most;
  return { segment: tool.segments[argmax(chances)], confidence, number: goesOn ? argmax(gains) : null };
}

// Shows the question or the result that follows these steps. The survey's words are only ever set as text.
function start(data, steps = []) {
  const set = (id, properties) => Object.assign(document.getElementById(id), properties);
  const { segment, confidence, number } = assess(data, steps);
  const done = number === null;
  const { column, options = [], low, high } = data.tool.questions[number] ?? {};
  const answer = (code, words) => start(data, [...steps, { number, code, column, words }]);
  const button = (option, place) =>
    Object.assign(document.createElement("button"), { textContent: option, onclick: () => answer(low + place, option) });
  // A spreadsheet into which the answers are pasted must not take words for a formula.
  const cell = (value) => (typeof value === "string" ? value.replace(/\s+/g, " ").replace(/^[ "]*[=+\-@]/, "'$&") : value);
  const percent = Math.min(Math.round(100 * confidence), 99) + "%";
  const lines = [...steps.map((step) => [step.column, step.words]), ["Segment", segment], ["Confidence", percent]];

  set("step", { textContent: done ? "Your segment" : `Question ${steps.length + 1}` });
  set("options").replaceChildren(...options.map(button));
  set("range", { textContent: `A number from ${low} to ${high}` });
  const input = set("number", { min: low, max: high, value: "" });
  set("form", { hidden: done || options.length > 0 }).onsubmit = (event) => {
    event.preventDefault();
    answer(input.valueAsNumber, input.valueAsNumber);
  };
  set("result", { hidden: !done });
  set("confidence", { textContent: percent });
  const answers = set("answers", { value: lines.map((line) => line.map(cell).join("\t")).join("\n") });
  const copied = set("copied", { textContent: "" });
  set("copy").onclick = () => {
    answers.select(); // execCommand works on any page; navigator.clipboard only on a secure one
    copied.textContent = document.execCommand("copy") ? "Copied." : "";
  };
  set("back", { disabled: !steps.length, onclick: () => start(data, steps.slice(0, -1)) });
  set("skip", { hidden: done, onclick: () => answer(null, "") });
  set("again", { hidden: !done, onclick: () => start(data) });
  set("heading", { textContent: done ? segment : column }).focus();
}
