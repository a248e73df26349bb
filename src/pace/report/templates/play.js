const COLOURS = ["#2b9be0", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#5b6673"];
const [points, ground] = [unpack(plots.points), unpack(plots.ground)];
const count = points.length / plots.frames / 3;
const slider = document.getElementById("frame");
const pen = document.getElementById("figure").getContext("2d");
const colour = (index) => COLOURS[index % COLOURS.length];
const at = (frame, point) => points.subarray(3 * (frame * count + point), 3 * (frame * count + point) + 3);

function stroke(places, style, width) {
  Object.assign(pen, { strokeStyle: style, lineWidth: width, lineCap: "round", lineJoin: "round" });
  pen.beginPath();
  places.forEach((place) => pen.lineTo(...place));
  pen.stroke();
}

// Two cameras follow the base: one from the side, and one from above and behind.
function drawFigure(frame) {
  pen.clearRect(0, 0, pen.canvas.width, pen.canvas.height);
  const [base, scale] = [at(frame, 0), 170 / plots.stance];
  for (const [middle, turn, tilt] of [[0.27, 0, 0.06], [0.76, 0.6, 0.28]]) {
    pen.save();
    pen.beginPath();
    pen.rect((middle - 0.235) * pen.canvas.width, 0, 0.47 * pen.canvas.width, pen.canvas.height);
    pen.clip();
    const see = ([x, y, z]) => {
      const [dx, dy] = [x - base[0], y - base[1]];
      const [across, deep] = [dx * Math.cos(turn) - dy * Math.sin(turn), dx * Math.sin(turn) + dy * Math.cos(turn)];
      return [middle * pen.canvas.width + scale * across, 240 - scale * ((z - ground[frame]) * Math.cos(tilt) + deep * Math.sin(tilt))];
    };
    const cell = plots.stance / 1.5;
    const [x0, y0] = [0, 1].map((each) => cell * Math.round(base[each] / cell));
    for (let line = -4; line <= 4; line++) {
      stroke([-4, 4].map((end) => see([x0 + line * cell, y0 + end * cell, ground[frame]])), "#dde2e8", 1);
      stroke([-4, 4].map((end) => see([x0 + end * cell, y0 + line * cell, ground[frame]])), "#dde2e8", 1);
    }
    plots.feet.forEach((foot, index) => {
      const trail = Array.from({ length: 40 }, (_, back) => see(at(Math.max(frame - back, 0), foot.point)));
      stroke(trail, colour(index), 1.2);
    });
    for (const bone of plots.bones) stroke(bone.map((point) => see(at(frame, point))), "#1c2530", bone[0] ? 5 : 9);
    plots.feet.forEach((foot, index) => {
      const down = foot.down.some(([first, last]) => first <= frame && frame < last);
      pen.fillStyle = colour(index);
      pen.beginPath();
      pen.arc(...see(at(frame, foot.point)), down ? 9 : 5, 0, 2 * Math.PI);
      pen.fill();
    });
    pen.restore();
  }
}

let [playing, clock, before] = [true, 0, 0];
function advance(now) {
  if (playing) {
    clock += ((now - before) / 1000) * document.getElementById("speed").value;
    slider.value = Math.floor(clock / plots.period) % plots.frames;
  }
  before = now;
  drawFigure(Number(slider.value));
  requestAnimationFrame(advance);
}
slider.max = plots.frames - 1;
slider.addEventListener("input", () => (clock = slider.value * plots.period));
document.getElementById("pause").addEventListener("click", (event) => {
  playing = !playing;
  event.target.textContent = playing ? "Pause" : "Play";
});
requestAnimationFrame(advance);

const seconds = plots.frames * plots.period;
// Plotly reads tags in a label, and a foot's name is the user's text.
const labels = plots.feet.map((foot) => foot.name.replaceAll("&", "&amp;").replaceAll("<", "&lt;"));
draw("gait", plots.feet.map((foot, index) => ({
  type: "bar", orientation: "h", showlegend: false, hoverinfo: "skip", marker: { color: colour(index) },
  y: foot.down.map(() => index),
  base: foot.down.map(([first]) => first * plots.period),
  x: foot.down.map(([first, last]) => (last - first) * plots.period),
})), {
  barmode: "overlay",
  xaxis: axis("time, s; a bar is a foot on the ground", { range: [Math.max(seconds - 4, 0), seconds] }),
  yaxis: axis("", { tickvals: labels.map((_, index) => index), ticktext: labels, range: [labels.length - 0.5, -0.5] }),
});

const time = Array.from({ length: plots.frames }, (_, frame) => frame * plots.period);
draw("tracking", ["vx, m/s", "vy, m/s", "wz, rad/s"].flatMap((name, index) => [
  { x: time, y: unpack(plots.velocity[index]), name, line: { color: colour(index), width: 1.3 } },
  { x: [0, seconds], y: Array(2).fill(plots.command[index]), mode: "lines", showlegend: false, line: { color: colour(index), dash: "dash", width: 1 } },
]), { xaxis: axis("time, s"), yaxis: axis("velocity; the command is dashed") });
