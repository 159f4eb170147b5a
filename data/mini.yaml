# The miniature's reported scenarios. No setting is chosen on them, and it never trained on these words.
- {id: poster-coffee, category: poster, text: COFFEE, scene: a red poster, occluder: umbrella}
- {id: poster-jazz, category: poster, text: JAZZ, scene: a yellow poster, occluder: clock}
- {id: t-shirt-orbit, category: t-shirt, text: ORBIT, scene: a white t-shirt, occluder: sports ball}
- {id: t-shirt-festival, category: t-shirt, text: FESTIVAL, scene: a navy t-shirt, occluder: teddy bear}
- {id: airship-voyage, category: airship, text: VOYAGE, scene: a sky airship, occluder: kite}
- {id: airship-nimbus, category: airship, text: NIMBUS, scene: a green airship, occluder: cup}
- {id: wall-urban, category: wall, text: URBAN, scene: a pink wall, occluder: teddy bear}
- {id: wall-freedom, category: wall, text: FREEDOM, scene: a mint wall, occluder: umbrella}
