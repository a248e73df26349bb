const COLOURS = ["#2b9be0", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#5b6673"];
const colour = (index) => COLOURS[index % COLOURS.length];
const seconds = plots.frames * plots.period;
const labels = plots.feet.map((foot) => literal(foot.name));
draw("gait", plots.feet.map((foot, index) => ({
  type: "bar", orientation: "h", showlegend: false, hoverinfo: "skip", marker: { color: colour(index) },
  y: foot.down.map(() => index),
  base: foot.down.map(([first]) => first * plots.period),
  x: foot.down.map(([first, last]) => (last - first) * plots.period),
})), {
  barmode: "overlay",
  xaxis: axis("time, s; a bar is a foot on the ground", { range: [Math.max(seconds - 4, 0), seconds] }),
  yaxis: axis("", { tickvals: labels.map((_, index) => index), ticktext: labels.map((each) => `${each} `), range: [labels.length - 0.5, -0.5] }),
});

const time = Array.from({ length: plots.frames }, (_, frame) => frame * plots.period);
draw("tracking", ["vx, m/s", "vy, m/s", "wz, rad/s"].flatMap((name, index) => [
  { x: time, y: unpack(plots.velocity[index]), name, line: { color: colour(index), width: 1.3 } },
  { x: [0, seconds], y: Array(2).fill(plots.command[index]), mode: "lines", showlegend: false, line: { color: colour(index), dash: "dash", width: 1 } },
]), { xaxis: axis("time, s"), yaxis: axis("velocity; the command is dashed") });
showRobot(plots.view);
