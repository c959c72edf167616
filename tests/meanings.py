"""Pairs of names that must stay apart, and pairs that must not."""

APART = [
    ("T-B+NK- severe combined immunodeficiency", "T-B-NK+ severe combined immunodeficiency"),
    ("anemia due to renal failure", "renal failure due to anemia"),
    ("hypertension secondary to kidney disease", "kidney disease caused by hypertension"),
    ("left to right shunt", "right to left shunt"),
    ("amlodipine 5 mg / olmesartan 20 mg", "amlodipine 20 mg / olmesartan 5 mg"),
    ("5 mg amlodipine and 20 mg olmesartan", "20 mg amlodipine and 5 mg olmesartan"),
    ("lorazepam .5 mg", "lorazepam 5 mg"),
    ("CD4+/CD8- lymphoma", "CD4-/CD8+ lymphoma"),
    ("ER positive PR negative carcinoma", "ER negative PR positive carcinoma"),
    ("↑ potassium", "↓ potassium"),
    ("storage at -20 C", "storage at 20 C"),
    ("trisomy X", "trisomy 10"),
    ("aid", "AIDS"),
    ("hypertension", "hypotension"),
    ("sinus bradycardia", "sinus tachycardia"),
    ("hepatitis B", "hepatitis C"),
    ("1q2 deletion", "2q1 deletion"),
    ("no diabetes", "diabetes"),
]
SAME_KEY = [
    ("Anemia, Hemolytic", "hemolytic anemia"),
    ("Cysts of the Breast", "breast cyst"),
    ("Tumours, haemangioma type IIa", "hemangioma 2A tumor"),
    ("carcinoma in situ of breast", "breast carcinoma in situ"),
    ("First_Rib", "rib 1"),
    ("nonmalignant β-cell", "non-malignant beta cell"),
    ("ß-thalassemia", "beta thalassemia"),
    ("phakomatosis", "phacomatosis"),
    ("Asthma NOS", "asthma"),
    ("factor X deficiency", "deficiency, factor 10"),
    ("CD4+ T cell", "CD4-positive T cell"),
    ("Anemia due to renal failure, chronic", "chronic anemia caused by renal failure"),
    ("lorazepam .5 mg", "lorazepam 0.5 mg"),
]
OTHER_SPELLINGS = [("Sjoegren syndrome", "Sjögren syndrome"), ("Di George's syndrome", "DiGeorge syndrome")]
