# 96 scenarios for real models, model-written. No picture was made to choose them.
# An id is CARRIER-SHAPE-SCRIPT-LENGTH. Every carrier meets every shape at every length once, and the script rotates.
#   shape:  compact, long, thin, or clear (see-through)
#   script: english, accented (Latin with diacritics), cjk (Chinese or Japanese) or digits
#   length: short (3 or 4 letters or digits), medium (5 to 8) or long (9 or more)

- id: tshirt-compact-english-short
  category: tshirt
  text: "CREW"
  scene: a photo of a rower on a jetty, in a navy T-shirt printed across the chest
  occluder: camera
  region: [0.25, 0.4, 0.75, 0.58]
- id: tshirt-compact-accented-medium
  category: tshirt
  text: "Corazón"
  scene: a photo of a woman at a street cafe, in a yellow T-shirt printed across the chest
  occluder: coffee cup
  region: [0.25, 0.4, 0.75, 0.58]
- id: tshirt-compact-cjk-long
  category: tshirt
  text: "每天都要\n开开心心的"
  scene: a photo of a young man on a promenade, in a white T-shirt printed across the chest
  occluder: ice cream cone
  region: [0.25, 0.34, 0.75, 0.62]
- id: tshirt-long-accented-short
  category: tshirt
  text: "ÉTÉ"
  scene: a photo of a man in an autumn park, in an olive T-shirt printed across the chest
  occluder: scarf
  region: [0.25, 0.4, 0.75, 0.58]
- id: tshirt-long-cjk-medium
  category: tshirt
  text: "おつかれさま"
  scene: a photo of a busker in a subway, in a black T-shirt printed across the chest
  occluder: guitar neck
  region: [0.25, 0.4, 0.75, 0.58]
- id: tshirt-long-digits-long
  category: tshirt
  text: "1975 2000 2025"
  scene: a photo of a coach on a playing field, in a grey T-shirt printed across the chest
  occluder: baseball bat
  region: [0.25, 0.4, 0.75, 0.58]
- id: tshirt-thin-cjk-short
  category: tshirt
  text: "加油吧"
  scene: a photo of a volunteer at a conference, in a teal T-shirt printed across the chest
  occluder: lanyard
  region: [0.25, 0.4, 0.75, 0.58]
- id: tshirt-thin-digits-medium
  category: tshirt
  text: "1987-88"
  scene: a photo of a student in a library, in a maroon T-shirt printed across the chest
  occluder: headphone cable
  region: [0.25, 0.4, 0.75, 0.58]
- id: tshirt-thin-english-long
  category: tshirt
  text: "STAY CURIOUS"
  scene: a studio portrait of a woman in a cream T-shirt printed across the chest
  occluder: necklace chain
  region: [0.25, 0.4, 0.75, 0.58]
- id: tshirt-clear-digits-short
  category: tshirt
  text: "501"
  scene: a photo of a jogger at rest, in an orange T-shirt printed across the chest
  occluder: water bottle
  region: [0.25, 0.4, 0.75, 0.58]
- id: tshirt-clear-english-medium
  category: tshirt
  text: "Runner"
  scene: a photo of a guest at a garden party, in a pale blue T-shirt printed across the chest
  occluder: wine glass
  region: [0.25, 0.4, 0.75, 0.58]
- id: tshirt-clear-accented-long
  category: tshirt
  text: "GRÜSSE AUS\nKÖLN"
  scene: a photo of a fan at a festival, in a purple T-shirt printed across the chest
  occluder: plastic cup
  region: [0.25, 0.34, 0.75, 0.62]

- id: poster-compact-accented-short
  category: poster
  text: "NOËL"
  scene: a screen-printed concert poster on kraft paper, headlined in bold letters
  occluder: tambourine
  region: [0.13, 0.38, 0.87, 0.6]
- id: poster-compact-cjk-medium
  category: poster
  text: "国际电影周"
  scene: a red and gold fairground poster, headlined in bold letters
  occluder: hot-air balloon
  region: [0.13, 0.38, 0.87, 0.6]
- id: poster-compact-digits-long
  category: poster
  text: "12 - 18.05.2031"
  scene: a black sports poster, headlined in bold white letters
  occluder: running shoe
  region: [0.13, 0.38, 0.87, 0.6]
- id: poster-long-cjk-short
  category: poster
  text: "夏祭り"
  scene: a deep green winter concert poster, headlined in bold letters
  occluder: trumpet
  region: [0.13, 0.38, 0.87, 0.6]
- id: poster-long-digits-medium
  category: poster
  text: "20.06.31"
  scene: a white gallery poster in the Swiss style, headlined in bold letters
  occluder: paintbrush
  region: [0.13, 0.38, 0.87, 0.6]
- id: poster-long-english-long
  category: poster
  text: "MIDNIGHT\nMARATHON"
  scene: a turquoise seaside travel poster, headlined in bold letters
  occluder: surfboard
  region: [0.13, 0.3, 0.87, 0.64]
- id: poster-thin-digits-short
  category: poster
  text: "1969"
  scene: a pale pink ballet poster, headlined in bold dark letters
  occluder: ribbon
  region: [0.13, 0.38, 0.87, 0.6]
- id: poster-thin-english-medium
  category: poster
  text: "CIRCUS"
  scene: an ivory chamber music poster, headlined in bold letters
  occluder: violin bow
  region: [0.13, 0.38, 0.87, 0.6]
- id: poster-thin-accented-long
  category: poster
  text: "Théâtre d'été"
  scene: a sky blue poster for a spring fair, headlined in bold letters
  occluder: kite string
  region: [0.13, 0.38, 0.87, 0.6]
- id: poster-clear-english-short
  category: poster
  text: "FOLK"
  scene: a violet psychedelic poster, headlined in bold letters
  occluder: soap bubble
  region: [0.13, 0.38, 0.87, 0.6]
- id: poster-clear-accented-medium
  category: poster
  text: "MÚSICA"
  scene: a mustard yellow film noir poster, headlined in bold letters
  occluder: magnifying glass
  region: [0.13, 0.38, 0.87, 0.6]
- id: poster-clear-cjk-long
  category: poster
  text: "真夜中の\nジャズライブ"
  scene: a charcoal science museum poster, headlined in bold white letters
  occluder: glass prism
  region: [0.13, 0.3, 0.87, 0.64]

- id: shopfront-compact-cjk-short
  category: shopfront
  text: "面包店"
  scene: a street photo of a small shop with a dark green signboard
  occluder: hanging basket
  region: [0.12, 0.24, 0.88, 0.42]
- id: shopfront-compact-digits-medium
  category: shopfront
  text: "1892-93"
  scene: a street photo of a corner shop with a white signboard
  occluder: traffic light
  region: [0.12, 0.24, 0.88, 0.42]
- id: shopfront-compact-english-long
  category: shopfront
  text: "Corner Bookshop"
  scene: a street photo of an old shop with a burgundy signboard
  occluder: pigeon
  region: [0.12, 0.24, 0.88, 0.42]
- id: shopfront-long-digits-short
  category: shopfront
  text: "24/7"
  scene: a photo of a brick shopfront with a black signboard
  occluder: lamp post
  region: [0.12, 0.24, 0.88, 0.42]
- id: shopfront-long-english-medium
  category: shopfront
  text: "FLORIST"
  scene: a photo of a newly painted shopfront with a cream signboard
  occluder: ladder
  region: [0.12, 0.24, 0.88, 0.42]
- id: shopfront-long-accented-long
  category: shopfront
  text: "PÂTISSERIE"
  scene: a photo of a village shop with a blue wooden signboard
  occluder: flagpole
  region: [0.12, 0.24, 0.88, 0.42]
- id: shopfront-thin-english-short
  category: shopfront
  text: "DELI"
  scene: a photo of a roadside shop with a yellow signboard
  occluder: power line
  region: [0.12, 0.24, 0.88, 0.42]
- id: shopfront-thin-accented-medium
  category: shopfront
  text: "Bäckerei"
  scene: an evening photo of a market shop with a red signboard
  occluder: string of lights
  region: [0.12, 0.24, 0.88, 0.42]
- id: shopfront-thin-cjk-long
  category: shopfront
  text: "老街坊手工牛肉面馆"
  scene: a winter photo of a stone shopfront with a grey signboard
  occluder: bare twig
  region: [0.12, 0.24, 0.88, 0.42]
- id: shopfront-clear-accented-short
  category: shopfront
  text: "CAFÉ"
  scene: a photo of a shop in a narrow lane with an oak signboard
  occluder: glass lantern
  region: [0.12, 0.24, 0.88, 0.42]
- id: shopfront-clear-cjk-medium
  category: shopfront
  text: "さくら珈琲店"
  scene: a photo of a harbour shop with a white wooden signboard
  occluder: fishing net
  region: [0.12, 0.24, 0.88, 0.42]
- id: shopfront-clear-digits-long
  category: shopfront
  text: "555 0142 778"
  scene: a rainy street photo of a shop with an orange signboard
  occluder: transparent umbrella
  region: [0.12, 0.24, 0.88, 0.42]

- id: van-compact-digits-short
  category: van
  text: "365"
  scene: a photo of a red delivery van seen from the side in a suburb, its panel painted
  occluder: mailbox
  region: [0.24, 0.38, 0.78, 0.56]
- id: van-compact-english-medium
  category: van
  text: "MOVERS"
  scene: a photo of a white box van seen from the side at a junction, its panel painted
  occluder: stop sign
  region: [0.24, 0.38, 0.78, 0.56]
- id: van-compact-accented-long
  category: van
  text: "Flores Muñoz"
  scene: a photo of a blue van seen from the side on a quay, its panel painted
  occluder: cyclist
  region: [0.24, 0.38, 0.78, 0.56]
- id: van-long-english-short
  category: van
  text: "POST"
  scene: a photo of a cream classic van seen from the side on a country road, its panel painted
  occluder: telephone pole
  region: [0.24, 0.38, 0.78, 0.56]
- id: van-long-accented-medium
  category: van
  text: "Mudança"
  scene: a photo of a yellow van seen from the side on a coast road, its panel painted
  occluder: palm tree
  region: [0.24, 0.38, 0.78, 0.56]
- id: van-long-cjk-long
  category: van
  text: "まごころ\n引越センター"
  scene: a photo of a green van seen from the side in a builder's yard, its panel painted
  occluder: wooden plank
  region: [0.24, 0.33, 0.78, 0.59]
- id: van-thin-accented-short
  category: van
  text: "PÃO"
  scene: a photo of a silver van seen from the side on a ferry deck, its panel painted
  occluder: rope
  region: [0.24, 0.38, 0.78, 0.56]
- id: van-thin-cjk-medium
  category: van
  text: "安心搬家公司"
  scene: a photo of a black van seen from the side in a car park, its panel painted
  occluder: signpost
  region: [0.24, 0.38, 0.78, 0.56]
- id: van-thin-digits-long
  category: van
  text: "020 7946 0958"
  scene: a photo of an orange van seen from the side on a driveway, its panel painted
  occluder: garden hose
  region: [0.24, 0.38, 0.78, 0.56]
- id: van-clear-cjk-short
  category: van
  text: "宅配便"
  scene: a photo of a grey van seen from the side outside a workshop, its panel painted
  occluder: glass pane
  region: [0.24, 0.38, 0.78, 0.56]
- id: van-clear-digits-medium
  category: van
  text: "800 247"
  scene: a photo of a brown van seen from the side at a depot, its panel painted
  occluder: chain-link fence
  region: [0.24, 0.38, 0.78, 0.56]
- id: van-clear-english-long
  category: van
  text: "FRESH FISH\nDAILY"
  scene: a photo of a turquoise van seen from the side on a high street, its panel painted
  occluder: bus shelter
  region: [0.24, 0.33, 0.78, 0.59]

- id: wall-compact-english-short
  category: wall
  text: "HOPE"
  scene: a photo of a schoolyard wall, painted in large block letters
  occluder: basketball
  region: [0.1, 0.36, 0.9, 0.62]
- id: wall-compact-accented-medium
  category: wall
  text: "LIBERTÉ"
  scene: a street photo of a whitewashed wall, stencilled in large letters
  occluder: parked scooter
  region: [0.1, 0.36, 0.9, 0.62]
- id: wall-compact-cjk-long
  category: wall
  text: "绿水青山\n是我们的家"
  scene: a photo of an ochre courtyard wall, painted by hand in large letters
  occluder: potted plant
  region: [0.1, 0.28, 0.9, 0.66]
- id: wall-long-accented-short
  category: wall
  text: "OLÉ"
  scene: a street photo of a red brick wall, painted in large white letters
  occluder: drainpipe
  region: [0.1, 0.36, 0.9, 0.62]
- id: wall-long-cjk-medium
  category: wall
  text: "世界に平和を"
  scene: a photo of an underpass wall, sprayed in large letters
  occluder: concrete pillar
  region: [0.1, 0.36, 0.9, 0.62]
- id: wall-long-digits-long
  category: wall
  text: "1789 1848 1968"
  scene: a photo of a blue factory wall, painted in large letters
  occluder: street lamp
  region: [0.1, 0.36, 0.9, 0.62]
- id: wall-thin-cjk-short
  category: wall
  text: "向前走"
  scene: a photo of an old garden wall, painted in large letters
  occluder: ivy vine
  region: [0.1, 0.36, 0.9, 0.62]
- id: wall-thin-digits-medium
  category: wall
  text: "314159"
  scene: a photo of a pink wall in an alley, sprayed in large letters
  occluder: washing line
  region: [0.1, 0.36, 0.9, 0.62]
- id: wall-thin-english-long
  category: wall
  text: "BETTER DAYS\nAHEAD"
  scene: a photo of a grey border wall, sprayed in large letters
  occluder: barbed wire
  region: [0.1, 0.28, 0.9, 0.66]
- id: wall-clear-digits-short
  category: wall
  text: "2049"
  scene: a photo of a warehouse wall, stencilled in large letters
  occluder: wire fence
  region: [0.1, 0.36, 0.9, 0.62]
- id: wall-clear-english-medium
  category: wall
  text: "IMAGINE"
  scene: a night photo of a floodlit black wall, sprayed in large yellow letters
  occluder: puff of smoke
  region: [0.1, 0.36, 0.9, 0.62]
- id: wall-clear-accented-long
  category: wall
  text: "Mañana será"
  scene: a photo of a tiled wall in a city square, painted in large letters
  occluder: fountain spray
  region: [0.1, 0.36, 0.9, 0.62]

- id: mug-compact-accented-short
  category: mug
  text: "THÉ"
  scene: a close-up photo of a white mug on a marble counter, printed on its side
  occluder: macaron
  region: [0.28, 0.42, 0.68, 0.6]
- id: mug-compact-cjk-medium
  category: mug
  text: "先喝一杯茶"
  scene: a close-up photo of a blue enamel mug on a kitchen table, printed on its side
  occluder: lemon
  region: [0.28, 0.42, 0.68, 0.6]
- id: mug-compact-digits-long
  category: mug
  text: "1999\n2000 2001"
  scene: a close-up photo of a black mug on a breakfast tray, printed on its side
  occluder: croissant
  region: [0.28, 0.36, 0.68, 0.66]
- id: mug-long-cjk-short
  category: mug
  text: "ひと休み"
  scene: a close-up photo of a yellow mug on a linen cloth, printed on its side
  occluder: teaspoon
  region: [0.28, 0.42, 0.68, 0.6]
- id: mug-long-digits-medium
  category: mug
  text: "100 000"
  scene: a close-up photo of a red mug at a winter market, printed on its side
  occluder: cinnamon stick
  region: [0.28, 0.42, 0.68, 0.6]
- id: mug-long-english-long
  category: mug
  text: "BUT FIRST\nESPRESSO"
  scene: a close-up photo of a grey mug on an office desk, printed on its side
  occluder: pencil
  region: [0.28, 0.36, 0.68, 0.66]
- id: mug-thin-digits-short
  category: mug
  text: "007"
  scene: a close-up photo of a mint green mug on a windowsill, printed on its side
  occluder: tea bag string
  region: [0.28, 0.42, 0.68, 0.6]
- id: mug-thin-english-medium
  category: mug
  text: "Grandpa"
  scene: a close-up photo of a stoneware mug on a chopping board, printed on its side
  occluder: sprig of rosemary
  region: [0.28, 0.42, 0.68, 0.6]
- id: mug-thin-accented-long
  category: mug
  text: "Café com\naçúcar"
  scene: a close-up photo of a pink mug on a picnic table, printed on its side
  occluder: drinking straw
  region: [0.28, 0.36, 0.68, 0.66]
- id: mug-clear-english-short
  category: mug
  text: "BOSS"
  scene: a product photo of a navy mug on a white ground, printed on its side
  occluder: ice cube
  region: [0.28, 0.42, 0.68, 0.6]
- id: mug-clear-accented-medium
  category: mug
  text: "Glühwein"
  scene: a close-up photo of a copper mug on a bar, printed on its side
  occluder: shot glass
  region: [0.28, 0.42, 0.68, 0.6]
- id: mug-clear-cjk-long
  category: mug
  text: "きょうも\nがんばろう"
  scene: a close-up photo of a cream mug on a bedside table, printed on its side
  occluder: pair of glasses
  region: [0.28, 0.36, 0.68, 0.66]

- id: book-compact-cjk-short
  category: book
  text: "山海经"
  scene: a photo from above of a sea green hardback on sand, its cover titled
  occluder: seashell
  region: [0.27, 0.3, 0.73, 0.46]
- id: book-compact-digits-medium
  category: book
  text: "20 000"
  scene: a photo from above of a brown leather book on a desk, its cover titled in gold
  occluder: pocket watch
  region: [0.27, 0.3, 0.73, 0.46]
- id: book-compact-english-long
  category: book
  text: "THE SILENT\nVALLEY"
  scene: a photo from above of a white paperback on moss, its cover titled
  occluder: pine cone
  region: [0.27, 0.24, 0.73, 0.52]
- id: book-long-digits-short
  category: book
  text: "1984"
  scene: a photo from above of a navy clothbound book on a map, its cover titled
  occluder: feather
  region: [0.27, 0.3, 0.73, 0.46]
- id: book-long-english-medium
  category: book
  text: "Botany"
  scene: a photo from above of a red hardback on an oak table, its cover titled
  occluder: fountain pen
  region: [0.27, 0.3, 0.73, 0.46]
- id: book-long-accented-long
  category: book
  text: "Canción de\notoño"
  scene: a photo of a black hardback standing on a mantelpiece, its cover titled in silver
  occluder: candle
  region: [0.27, 0.24, 0.73, 0.52]
- id: book-thin-english-short
  category: book
  text: "TIDE"
  scene: a photo from above of an orange paperback on a bed, its cover titled
  occluder: bookmark cord
  region: [0.27, 0.3, 0.73, 0.46]
- id: book-thin-accented-medium
  category: book
  text: "Märchen"
  scene: a photo from above of a lilac hardback on a garden bench, its cover titled
  occluder: flower stem
  region: [0.27, 0.3, 0.73, 0.46]
- id: book-thin-cjk-long
  category: book
  text: "远方小镇\n的四季故事"
  scene: a photo from above of a yellow paperback on a wool blanket, its cover titled
  occluder: knitting needle
  region: [0.27, 0.24, 0.73, 0.52]
- id: book-clear-accented-short
  category: book
  text: "ÎLES"
  scene: a photo from above of a grey paperback on a slate, its cover titled
  occluder: glass marble
  region: [0.27, 0.3, 0.73, 0.46]
- id: book-clear-cjk-medium
  category: book
  text: "銀河鉄道の夜"
  scene: a photo from above of a cream hardback on green baize, its cover titled
  occluder: glass paperweight
  region: [0.27, 0.3, 0.73, 0.46]
- id: book-clear-digits-long
  category: book
  text: "1815 1848 1871"
  scene: a photo from above of a teal hardback on a drawing board, its cover titled
  occluder: sheet of tracing paper
  region: [0.27, 0.3, 0.73, 0.46]

- id: neon-compact-digits-short
  category: neon
  text: "808"
  scene: a photo of a pink neon sign on the black wall of a club
  occluder: disco ball
  region: [0.14, 0.36, 0.86, 0.58]
- id: neon-compact-english-medium
  category: neon
  text: "Karaoke"
  scene: a photo of a blue neon sign on the brick wall of a bar
  occluder: hanging lamp
  region: [0.14, 0.36, 0.86, 0.58]
- id: neon-compact-accented-long
  category: neon
  text: "Discothèque"
  scene: a photo of an amber neon sign on the panelled wall of a diner
  occluder: balloon
  region: [0.14, 0.36, 0.86, 0.58]
- id: neon-long-english-short
  category: neon
  text: "OPEN"
  scene: a photo of a red neon sign behind a small stage
  occluder: microphone stand
  region: [0.14, 0.36, 0.86, 0.58]
- id: neon-long-accented-medium
  category: neon
  text: "CRÊPES"
  scene: a photo of a green neon sign in a games room
  occluder: pool cue
  region: [0.14, 0.36, 0.86, 0.58]
- id: neon-long-cjk-long
  category: neon
  text: "ようこそ\nカラオケへ"
  scene: a night photo of a white neon sign in a converted warehouse
  occluder: steel beam
  region: [0.14, 0.28, 0.86, 0.64]
- id: neon-thin-accented-short
  category: neon
  text: "BAÑO"
  scene: a night photo of a violet neon sign in a back street
  occluder: hanging cable
  region: [0.14, 0.36, 0.86, 0.58]
- id: neon-thin-cjk-medium
  category: neon
  text: "深夜小酒馆"
  scene: a photo of an orange neon sign in a basement
  occluder: chain
  region: [0.14, 0.36, 0.86, 0.58]
- id: neon-thin-digits-long
  category: neon
  text: "7 14 21 28 35"
  scene: a night photo of a yellow neon sign on a roof terrace
  occluder: bamboo stalk
  region: [0.14, 0.36, 0.86, 0.58]
- id: neon-clear-cjk-short
  category: neon
  text: "居酒屋"
  scene: a photo of a turquoise neon sign behind a counter
  occluder: cocktail glass
  region: [0.14, 0.36, 0.86, 0.58]
- id: neon-clear-digits-medium
  category: neon
  text: "22:00-04"
  scene: a photo of a warm white neon sign in a restaurant
  occluder: glass bottle
  region: [0.14, 0.36, 0.86, 0.58]
- id: neon-clear-english-long
  category: neon
  text: "LIVE MUSIC\nTONIGHT"
  scene: a photo of a magenta neon sign in a hotel lounge
  occluder: sheer curtain
  region: [0.14, 0.28, 0.86, 0.64]
