// Commands that run as they are copied.

const shellWord = text => /^[\w+./:@=-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
/** A name in which the page shows bytes as escapes is not the name that --where knows. */
const canBeTyped = text => !/\\x[0-9a-f]{2}/.test(text) && text !== OTHER;

function copyButton(node) {
  const copy = button("button.copy", null, async () => {
    getSelection().selectAllChildren(node);
    try {
      await navigator.clipboard.writeText(node.textContent);
      copy.textContent = "Copied";
    } catch {
      copy.textContent = "Press Ctrl+C";
    }
  }, "Copy");
  copy.onblur = () => { copy.textContent = "Copy"; };
  copy.setAttribute("aria-live", "polite");
  return copy;
}

function commandBlock(command) {
  if (!command) return null;
  // A line that broke after a hyphen would look like another command.
  const node = code(command.split(/( )/).map(word => word === " " ? word : el("span", word)));
  return el("div.command", node, copyButton(node));
}

/** Parts, as command_sentence_json() gives them. Settings in the prose can be copied too. */
const instructions = parts => parts.map(part => part.command ? commandBlock(part.command) : prose(part.text, text => {
  const node = el("code.setting", text);
  return text.includes("=") || text.startsWith("-") ? [node, " ", copyButton(node)] : node;
}));

/**
 * pgbpf with these words, on the inputs, period and conditions of the selection; null where none would do that.
 * With `onlyWho`, conditions on anything but processes are left out.
 */
function commandFor(words, { options = "", onlyWho = false } = {}) {
  const { program, inputs, where, ...given } = data.command_line;
  const conditions = [...where, ...selection.conditions].filter(condition => !onlyWho || KEYS[condition.key]?.is_who);
  if (!inputs || !words.every(canBeTyped) || !conditions.every(condition => condition.key && canBeTyped(condition.text)) ||
    selection.conditions.some(isStray)) return null;
  return [program, ...words.map(shellWord), inputs,
    ...Object.entries(periodBounds()).map(([name, time]) => (time ||= given[name]) && `--${name} ${iso(time)}`),
    ...conditions.map(condition => `--where ${shellWord(conditionText(condition))}`), options].filter(word => word).join(" ");
}

const pageCommand = () => commandFor(["report"], { options: "--format html -o selection.html" });
const offer = (lead, command) => command && [lead, commandBlock(command)];
