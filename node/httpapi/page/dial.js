// Draws the ring. Places on it are in turns, clockwise from the top; nodes are indexes into picture.nodes.
'use strict';

const dial = (() => {
  const markRadius = 288, primaryRadius = 266, primaryWidth = 28, backupsFrom = 249, backupsWidth = 18;

  // Steps of the golden angle keep any number of hues apart.
  const colour = node => `oklch(${[0.72, 0.8, 0.66][node % 3]} 0.13 ${(250 + node * 137.508) % 360})`;

  const at = (turn, radius) => [radius * Math.sin(2 * Math.PI * turn), -radius * Math.cos(2 * Math.PI * turn)];

  function shape(tag, attributes, ...children) {
    const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.append(...children);
    return element;
  }

  function own(element, node) {
    element.dataset.node = node;
    element.style.setProperty('--colour', colour(node));
    return element;
  }

  // A band is drawn in halves, since one SVG arc cannot be a whole circle.
  function band({start, share}, radius, width, classes) {
    const to = part => `A${radius} ${radius} 0 0 1 ${at(start + part * share, radius)}`;
    return shape('path', {d: `M${at(start, radius)}${to(0.5)}${to(1)}`, 'stroke-width': width, class: classes});
  }

  function drawArc(arc, replicas) {
    const width = Math.min(9, backupsWidth / Math.max(replicas - 1, arc.holders.length - 1, 1));
    const bands = arc.holders.map((node, i) => own(i === 0
      ? band(arc, primaryRadius, primaryWidth, 'primary')
      : band(arc, backupsFrom - (i - 0.5) * width, width - 1.5, 'backup'), node));
    if (bands.length === 0) bands.push(band(arc, primaryRadius, primaryWidth, 'lost'));
    const mark = arc.state === 'well' && arc.move ? 'moving' : arc.state;
    // The smallest arc in trouble must still show.
    if (mark !== 'well') bands.push(band({...arc, share: Math.max(arc.share, 0.002)}, markRadius, 7, `mark ${mark}`));
    return bands;
  }

  // A node has many positions, so its dot has no place on the ring: the dots stand inside it, evenly spaced.
  function layout(count) {
    const orbit = Math.min(205, 130 + 4 * count);
    return {size: Math.min(22, 0.86 * Math.PI * orbit / count), place: node => count === 1 ? [0, 0] : at(node / count, orbit)};
  }

  function drawDot({addr, health}, node, {size, place}, holders) {
    const classes = health.replace(' ', '-') + (holders.includes(node) ? ' holder' : '');
    return own(shape('g', {transform: `translate(${place(node)})`, class: classes},
      shape('title', {}, `${addr}: ${health}`),
      shape('circle', {r: size}),
      shape('text', {'font-size': Math.min(17, 1.05 * size)}, node)), node);
  }

  // A hop bends towards the middle, clear of the dots between its ends.
  function drawHop(from, to, gap) {
    const bend = [0.25 * (from[0] + to[0]), 0.25 * (from[1] + to[1])];
    const edge = ([x, y]) => {
      const part = gap / Math.hypot(bend[0] - x, bend[1] - y);
      return [x + part * (bend[0] - x), y + part * (bend[1] - y)];
    };
    return shape('path', {d: `M${edge(from)}Q${bend} ${edge(to)}`, class: 'hop'});
  }

  function drawWalk({turn, visited, primary}, {size, place}) {
    const shapes = [];
    visited.forEach((node, i) => {
      if (i > 0 && node !== visited[i - 1]) shapes.push(drawHop(place(visited[i - 1]), place(node), size + 4));
    });
    const inner = at(turn, backupsFrom - backupsWidth - 4), [cx, cy] = at(turn, markRadius + 4);
    if (primary >= 0) shapes.push(shape('path', {d: `M${place(primary)}L${inner}`, class: 'to-key'}));
    shapes.push(shape('path', {d: `M${inner}L${[cx, cy]}`, class: 'needle'}), shape('circle', {cx, cy, r: 5}));
    return shapes;
  }

  // draw shows a picture and, unless it is null, a lookup's walk.
  function draw(picture, walk) {
    const dots = layout(picture.nodes.length);
    const fill = (id, shapes) => {
      const all = new DocumentFragment(); // a large ring has more shapes than a call can have arguments
      for (const one of shapes) all.append(one);
      document.getElementById(id).replaceChildren(all);
    };
    fill('arcs', picture.arcs.flatMap(arc => drawArc(arc, picture.replicas)));
    fill('dots', picture.nodes.map((facts, node) => drawDot(facts, node, dots, walk?.holders ?? [])));
    fill('walk', walk ? drawWalk(walk, dots) : []);
  }

  return {draw, own};
})();
