CREATE TABLE bills (
    supplier TEXT NOT NULL,
    number TEXT NOT NULL,
    date DATE NOT NULL,
    total NUMERIC(14, 2) NOT NULL,
    currency TEXT NOT NULL,
    purchase_order TEXT,
    PRIMARY KEY (supplier, number)
);
