// The view that asks about a key or an object.

import { h } from './dom.js';
import { keyQuestion, keyStory } from './key-story.js';
import { objectQuestion, objectStory } from './object-story.js';
import { go, linkTo } from './place.js';

/** @type {import('./app.js').Panel} */
export const explain = {
  title: 'Explain',
  needsController: false,

  question(place, controller) {
    if (place.object) return objectQuestion(place);
    return place.key && controller ? keyQuestion(place, controller) : null;
  },

  controls(place, controller) {
    const onsubmit = (event) => {
      event.preventDefault();
      const { mode, subject } = event.target.elements;
      go(linkTo('explain', { controller, [mode.value]: subject.value.trim() }));
    };
    return [
      h('form.fields', { id: 'ask', onsubmit },
        h('select', { id: 'mode', 'aria-label': 'What to explain', value: place.object ? 'object' : 'key' },
          h('option', { value: 'key' }, 'Key'), h('option', { value: 'object' }, 'Object')),
        h('input', { id: 'subject', 'aria-label': 'Key or object', spellcheck: 'false', autocapitalize: 'off', required: true, value: place.object ?? place.key }),
        h('button', 'Explain')),
      !place.key && !place.object && h('p.faint', 'Ask why a key, such as ', h('code', 'default/web'),
        ', ran or did not. Or ask what became of the events of an object, such as ', h('code', 'cm/web'), '.'),
    ];
  },

  draw: (story, place) => (place.object ? objectStory(story, place) : keyStory(story, place)),
};
